// The executed instructions of each core, which are called steps, and the flags that they raise.

const NUMBERS_IN_A_STEP = 5;
const isControl = insn => Boolean(insn.flag) || /^(pipe_barrier|ffts_cross_core_sync)/.test(insn.text);
const flagName = ({insn, flagId}) => `${insn.flag.replace(' to ', ' → ')} ${flagId}`;

function unpackSteps({start, rows}) {
  const steps = [];
  for (let i = 0; i < rows.length; i += NUMBERS_IN_A_STEP) {
    const [gap, cycles, queued, id, flagId] = rows.slice(i, i + NUMBERS_IN_A_STEP);
    start += gap;
    steps.push({start, end: start + cycles, issue: start - queued, insn: instructionById.get(id), flagId});
  }
  return steps;
}

// A flag is up from the end of its set_flag to the end of the wait_flag that takes it.
function flagsOf(steps) {
  const byName = new Map();
  for (const step of steps.filter(({insn}) => insn.flag)) {
    const name = flagName(step);
    if (!byName.has(name)) byName.set(name, {sets: [], waits: []});
    byName.get(name)[step.insn.text.startsWith('set') ? 'sets' : 'waits'].push(step.end);
  }
  return [...byName].flatMap(([name, {sets, waits}]) =>
    sets.map((start, i) => ({name, start, end: waits[i] ?? Infinity})));
}

// Steps in order of their starts, each of which ends no earlier than the one before it.
class Queue {
  constructor(steps) {
    this.steps = steps.filter(step => step.end > step.start).sort((a, b) => a.start - b.start);
    this.starts = this.steps.map(step => step.start);
  }

  // Those that are under way at some time from `start` to `end`.
  between(start, end) {
    const last = lastAtMost(this.starts, end - 1);
    let first = Math.min(lastAtMost(this.starts, start) + 1, last + 1);
    while (first > 0 && this.steps[first - 1].end > start) first--;
    return this.steps.slice(first, last + 1);
  }
}

// The scalar unit's work includes queueing the instructions of the other units.
function issueOf({issue, insn}) {
  const cycles = isControl(insn) ? 1 : parseInt(chip['scalar.dispatch']);
  return {start: issue, end: issue + cycles, insn, isIssue: true};
}

// One kernel on one core, from `start` to `end`. In that time no step of a pipe is missing.
class Stretch {
  constructor(kernel, steps, cut) {
    const isAlone = runsAlone(kernel);
    const lastEnd = steps.reduce((end, step) => Math.max(end, step.end), 0);
    this.start = isAlone ? kernel.start : steps.reduce((start, step) => Math.min(start, step.issue), Infinity);
    this.end = Math.min(cut, kernel.start + kernel.profiles[0].sampledCycles, isAlone ? kernel.end : lastEnd);
    this.flags = flagsOf(steps);
    this.changes = sortedOnce([...steps.flatMap(step => [step.issue, step.start, step.end]), this.start, this.end])
      .filter(cycle => cycle <= this.end);
    this.work = {};
    this.waits = {};
    for (const unit of UNIT_ORDER) {
      const own = steps.filter(({insn}) => insn.unit === unit);
      this.waits[unit] = new Queue(own.filter(({insn}) => insn.flag && insn.text.startsWith('wait')));
      this.work[unit] = new Queue(unit === 'scalar'
        ? steps.map(step => step.insn.unit === unit ? step : issueOf(step))
        : own.filter(({insn}) => !isControl(insn)));
    }
  }
}

// A core's stretches are made when it is first shown. A kernel whose code was left out has none.
const stretchesByCore = new Map();

function stretchesOf(core) {
  if (!stretchesByCore.has(core)) {
    const {lists = [], until = 0} = data.steps.find(row => row.core === core) ?? {};
    stretchesByCore.set(core, lists.flatMap(list => {
      const kernel = kernelByNumber.get(Number(list.name));
      return kernel?.profiles?.length ? [new Stretch(kernel, unpackSteps(list), until)] : [];
    }));
  }
  return stretchesByCore.get(core);
}

function stretchesBetween(core, start, end) {
  return stretchesOf(core).filter(stretch => stretch.start < end && start < stretch.end);
}

const stretchAt = (core, cycle) => stretchesBetween(core, cycle, cycle + 1)[0];
const isIdleAt = (core, cycle) => tracksOf(core).every(track => track.pieceAt(cycle) === IDLE);
const knowsFlags = (core, cycle) => Boolean(stretchAt(core, cycle)) || isIdleAt(core, cycle);

function workBetween({core, unit}, start, end) {
  return stretchesBetween(core, start, end)
    .flatMap(stretch => stretch.work[unit].between(start, Math.min(end, stretch.end)));
}

// The flags that are up at some time from `start` to `end`.
function flagsBetween(core, start, end) {
  return stretchesBetween(core, start, end).flatMap(stretch => stretch.flags.filter(
    flag => flag.start < Math.min(end, stretch.end) && start < flag.end));
}

function stepInWords({insn, isIssue}) {
  return `${insn.line ? `line ${insn.line}` : `pc ${insn.pc}`}: ${isIssue ? 'issues ' : ''}${insn.text}`;
}

// What a unit does in a cycle, and in which instruction: the latest, if several are under way.
function describeUnit(track, cycle) {
  const piece = track.pieceAt(cycle);
  if (piece === IDLE) return {words: 'idle', instruction: ''};
  const work = workBetween(track, cycle, cycle + 1).at(-1);
  const wait = stretchAt(track.core, cycle)?.waits[track.unit].between(cycle, cycle + 1).at(-1);
  const isWaiting = piece.state?.startsWith('wait_');
  const step = isWaiting ? wait : work ?? (piece.state ? null : wait);
  const absent = isWaiting || piece.state === 'busy' ? '(instruction not known)' : '';
  const instruction = step ? stepInWords(step) : absent;
  if (!piece.state) return {words: meanInWords(piece), instruction};
  return {words: isWaiting && wait ? `waits for flag ${flagName(wait)}` : stateInWords(piece.state), instruction};
}
