// The buffers' contents and each pipe's line, at the cycle that the report shows. `vinci debug`
// supplies them. It simulates the run again for each look, so looks are made one at a time, the
// latest wish first, and a long run is looked into only when the user asks.

import {byId, count, element} from './common.js';
import {showPipes} from './editor.js';
import {Shell, unlessStopped} from './process.js';
import {commandLine, filesOf, languageOf} from './sheet.js';

const MOST_BUFFERS = 8;
const NUMBERS = 8;
// A run within these is quick enough to simulate again, with values, for each buffer at each step.
const QUICK = {macs: 3e7, instructions: 1e5, dram_bytes: 3e6};
// Pipes need no values, so they follow any run that took less than this.
const QUICK_MILLISECONDS = 1500;
const SPACES = ['L1', 'L0A', 'L0B', 'L0C', 'UB'];
const PIPE_ROW = /^ {2}(\w+) +(runs|waits|holds|issues) +((?:line (\d+))?.*)/gm;

const shell = new Shell();
let result = null;
let moment = null;  // {cycle, cores, kernel, buffers}, as the report tells it
let isLooking = false;
let isEdited = false;
let hasStepped = false;  // until then, the editor stays where the user left it
const loads = new Set();  // where the loads that were seen write, such as 'UB 512'
let earlier = new Map();  // the numbers at the last look, by buffer

const isQuick = () => !result.summary ||
  Object.entries(QUICK).every(([key, most]) => result.summary[key] <= most);

// The report joins buffers that take turns into one range. The loads' addresses tell them apart.
function noteLoads(answer) {
  for (const [, target, address] of answer.matchAll(/copy_gm_to_([uc]buf)\S* (\d+),/g)) {
    loads.add(`${target === 'ubuf' ? 'UB' : 'L1'} ${address}`);
  }
}

function turnsOf(buffer) {
  const within = [...loads].map(name => name.split(' ')).filter(([space]) => space === buffer.space)
    .map(([, address]) => Number(address))
    .filter(address => address > buffer.address && address < buffer.address + buffer.bytes);
  return [buffer.address, ...within.sort((a, b) => a - b)].map(address => ({...buffer, address}));
}

// A few buffers of each space, and more where there are few spaces.
function chosenBuffers() {
  const groups = SPACES
    .map(space => moment.buffers.filter(buffer => buffer.space === space).flatMap(turnsOf))
    .filter(group => group.length > 0);
  return groups.flatMap(group => group.slice(0, Math.ceil(MOST_BUFFERS / groups.length)));
}

// Steps are {command, core}, with `buffer` or `isOwn` where the answer is shown as one of those.
function script(hasValues) {
  const steps = result.summary?.kernels.length > 1 && moment.kernel
    ? [{command: `kernel ${moment.kernel}`}] : [];
  const buffers = hasValues ? chosenBuffers() : [];
  for (const core of moment.cores) {
    const isHere = ({space}) => core === (space === 'UB' ? moment.cores.at(-1) : moment.cores[0]);
    const print = buffer => ({
      buffer, command: `print ${buffer.space} ${buffer.address} ${byId('type').value} ${NUMBERS}`,
    });
    steps.push(...core ? [{command: `core ${core}`}] : [], {command: `goto ${moment.cycle}`},
               {command: 'pipes', core}, {command: 'flags', core}, ...buffers.filter(isHere).map(print));
  }
  const own = hasValues ? byId('commands').value.split(';').filter(text => text.trim()) : [];
  return [...steps, ...own.map(command => ({command, isOwn: true}))];
}

function bufferRow({buffer: {space, address, writer}, answer}) {
  const name = `${space} ${address}`;
  const numbers = answer.trim().split(/\s+/).slice(1);
  const before = earlier.get(name) ?? numbers;
  earlier.set(name, numbers);
  return element('tr', {},
    element('th', {scope: 'row', title: `Written by ${writer}`}, name),
    numbers.map((text, i) => text === 'nan'
      ? element('td', {class: 'unwritten', title: 'nan, as memory is before it is written'}, '·')
      : element('td', {class: text === before[i] ? null : 'fresh', title: text},
                Number.isFinite(Number(text)) && text.includes('.')
                  ? String(Number(Number(text).toPrecision(3))) : text)));
}

function pipesOf({answer, core}) {
  return [...answer.matchAll(PIPE_ROW)].map(([, unit, state, text, line]) =>
    ({core, unit, state: state === 'issues' ? 'runs' : state, text, line: Number(line)}));
}

function pipeRow({core, unit, state, text}) {
  return element('tr', {},
    element('th', {scope: 'row'}, element('span', {class: `pipe ${unit} ${state}`}, unit)),
    element('td', {class: 'quiet'}, moment.cores.length > 1 ? `${core} ${state}` : state),
    element('td', {}, element('code', {}, text)));
}

function flagRow(steps) {
  const flags = steps.flatMap(({answer}) => [...answer.matchAll(/set_flag (\w+), (\w+), (\d+)/g)])
    .map(([, from, to, id]) => element('span', {class: 'flag'}, `${from} → ${to} ${id}`));
  return element('tr', {}, element('th', {scope: 'row'}, 'Flags up'),
                 element('td', {colspan: 2, class: 'quiet'}, flags.length > 0 ? flags : 'none'));
}

function note(text) {
  byId('inspector-note').textContent = text;
  for (const id of ['buffers', 'pipes']) byId(id).replaceChildren();
  byId('answers').hidden = true;
  showPipes([]);
}

function showAnswers(steps, errors) {
  const asked = command => steps.filter(step => step.command === command);
  const pipes = asked('pipes').flatMap(pipesOf);
  const own = steps.filter(step => step.isOwn);
  for (const {answer} of asked('pipes')) noteLoads(answer);
  byId('inspector-note').textContent = '';
  byId('buffers').replaceChildren(...steps.filter(step => step.buffer).map(bufferRow));
  byId('pipes').replaceChildren(...pipes.map(pipeRow), flagRow(asked('flags')));
  byId('answers').hidden = own.length === 0;
  byId('answers').textContent = own.map(({command, answer}) => `> ${command.trim()}\n${answer}`)
    .join('') + errors.replace(/^vinci: (note:|the script ).*\n?/gm, '');
  showPipes(languageOf(result.sheet) === 'assembly' && !isEdited ? pipes : [], {scrolls: hasStepped});
}

async function lookOnce(hasValues) {
  const {sheet, attached, summary} = result;
  const [looked, {cycle}, steps] = [result, moment, script(hasValues)];
  const words = await commandLine('debug', sheet);
  if (result !== looked) return;
  const {out, errors} = await shell.run(words, {
    files: filesOf(sheet, attached), input: steps.map(step => `${step.command}\n`).join(''),
  });
  // The debugger echoes each command after its prompt.
  const [greeting, ...answers] = `${out}\n`.split(/^\(vinci\) .*\n/m);
  const isSameRun = !summary || greeting.includes(` takes ${summary.cycles} cycles`);
  // A recording can end before the run does, and `goto` is then refused.
  const isThere = steps.every(({command}, i) => !command.startsWith('goto') || answers[i]);
  if (!isSameRun || !isThere) {
    note(`The debugger cannot follow this run here. ${errors.split('\n').at(-1)}`);
    return;
  }
  showAnswers(steps.map((step, i) => ({...step, answer: answers[i] ?? ''})), errors);
  byId('moment').textContent = summary ? `The core at cycle ${count(cycle)}` : 'The core at the end';
}

function setLooking(isBusy) {
  isLooking = isBusy;
  byId('inspector').setAttribute('aria-busy', isBusy);
  byId('look').disabled = isBusy;
}

async function look(hasValues) {
  if (isLooking) return;
  setLooking(true);
  const subject = result;
  const wish = () => JSON.stringify(script(hasValues));
  try {
    let served;
    do {
      served = wish();
      await lookOnce(hasValues);
    } while (result === subject && served !== wish() && (isQuick() || !hasValues));
  } catch (error) {
    unlessStopped(error);
  }
  if (result === subject) setLooking(false);
}

// Follows a step of the report.
export function inspect(next) {
  if (!result || JSON.stringify(next) === JSON.stringify(moment)) return;
  hasStepped = moment !== null;
  moment = next;
  byId('look').hidden = isQuick() || moment.cores.length === 0;
  if (moment.cores.length === 0) {
    note('No core runs in this report.');
  } else if (isQuick() || result.milliseconds < QUICK_MILLISECONDS) {
    look(isQuick());
  } else if (!isLooking) {
    byId('moment').textContent = 'Buffers and pipes';
    note('This run is long. Choose a cycle in the report, and then press Show the buffers.');
  }
}

// Turns to another result, or to none.
export function inspectResult(next) {
  shell.stop();
  loads.clear();
  [result, moment, isEdited, earlier] = [next, null, false, new Map()];
  setLooking(false);
  byId('moment').textContent = 'Buffers and pipes';
  byId('look').hidden = true;
  note(next?.report ? '' : 'After a run, this shows what the core holds at each cycle.');
  if (next?.isStuck) inspect({cycle: 'end', cores: [next.message.match(/core (\w+)/)?.[1]], buffers: []});
}

// The lines of the run are no longer those of the editor.
export function forgetLines() {
  isEdited = true;
  showPipes([]);
}

for (const [id, event] of [['look', 'click'], ['type', 'change'], ['commands', 'change']]) {
  byId(id).addEventListener(event, () => moment && look(true));
}
