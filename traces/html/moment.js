// The chosen cores in one cycle: the diagram's units and wires, the table of units, and the flags.
// Whatever is a mean, or is not known, says so.

const ENGINE_WORDS = {link: 'the links', aicpu: 'the AI CPU', dvpp: 'the image engine'};
const chosenTracks = () => view.cores.flatMap(tracksOf);
const tracedKernelsAt = cycle => kernelsAt(cycle).filter(kernel => kernel.stage === 0);

function isUsedNow(path) {
  return tracedKernelsAt(view.cycle).some(kernel => kernel.detail?.paths.some(
    ({source, destination}) => `${source} to ${destination}` === path));
}

// 'moving' in this very cycle, or only 'used' by its kernel, or neither.
function lookOfWire({path, side, unit}) {
  const track = trackOf(coreOfSide(side), unit);
  const piece = track?.pieceAt(view.cycle);
  if (!piece?.busy) return '';
  const work = workBetween(track, view.cycle, view.cycle + 1);
  if (piece.state && work.length > 0) return work.some(({insn}) => insn.path === path) ? 'moving' : '';
  if (path && !isUsedNow(path)) return '';
  const hasRival = drawnWires.some(other => trackOf(coreOfSide(other.side), other.unit) === track &&
                                            other.path !== path && (!other.path || isUsedNow(other.path)));
  return piece.state && !hasRival ? 'moving' : 'used';
}

function paintDiagram() {
  for (const wire of drawnWires) {
    const look = lookOfWire(wire);
    wire.node.setAttribute('class', `wire ${look}`);
    if (look) wire.node.parentNode.append(wire.node);
  }
  for (const {unit, side, node} of drawnUnits) {
    const piece = trackOf(coreOfSide(side), unit)?.pieceAt(view.cycle);
    const look = !piece ? 'unknown' : piece.stalled ? 'stalled' : piece.state ?? 'mean';
    node.setAttribute('class', `unit ${look}`);
    node.style.setProperty('--busy', piece?.busy ?? 0);
    node.lastChild.textContent = look === 'mean' ? `mean ${percent(piece.busy)}` : look;
  }
}

function unitRow(track) {
  const {words, instruction} = describeUnit(track, view.cycle);
  return element('tr', {},
    element('th', {scope: 'row'}, swatch(track.unit), `${track.core} ${track.unit}`),
    element('td', {}, element('div', {class: words === 'busy' ? null : 'quiet'}, words),
                      element('div', {class: 'code'}, instruction)));
}

// While playing, a flag that has come and gone within the trail is listed once, as taken.
function flagChips(core) {
  const latest = new Map(flagsBetween(core, view.cycle - view.trail, view.cycle + 1)
    .map(flag => [flag.name, flag]));
  return [...latest.values()].map(({name, end}) => {
    const isTaken = end <= view.cycle;
    return element('span', {class: isTaken ? 'flag taken' : 'flag'},
                   view.cores.length > 1 ? `${core}: ` : '', name, isTaken ? `, taken at ${count(end)}` : '');
  });
}

function showFlags() {
  const unknown = view.cores.filter(core => !knowsFlags(core, view.cycle));
  const chips = view.cores.filter(core => !unknown.includes(core)).flatMap(flagChips);
  const note = unknown.length > 0 ? `Not known for ${unknown.join(' or ')} here; see “Left out”.`
                                  : chips.length > 0 ? '' : 'None.';
  byId('flags').replaceChildren(...chips, element('span', {class: 'quiet'}, note));
}

function whyMeans(core, kernel) {
  if (kernel && view.cycle >= kernel.end - kernel.repeated) {
    return 'fast timing repeated this part without executing it.';
  }
  if (data.intervals.length === 0) return 'the run did not record single cycles; see “Left out”.';
  const isChosen = kernel && (run.kernel === kernel.number || run.kernelCount === 1) &&
                   (run.core === core || cores.size === 1);
  if (!kernel || isChosen) return 'the report lacks single cycles here; see “Left out”.';
  return `the report lacks single cycles here. Make one with --kernel ${kernel.number} --core ${core}.`;
}

function whyIdle(kernel) {
  if (!kernel) return hasAllKernels ? 'No kernel runs on this chip in this cycle.' : '';
  if (kernel.engine !== 'aicore') {
    return `Kernel ${kernel.number} runs on ${ENGINE_WORDS[kernel.engine]}, not on a core.`;
  }
  const isLaunching = view.cycle < kernel.start + (kernel.detail?.launch_cycles ?? 0);
  return isLaunching ? `Kernel ${kernel.number} is still being launched.`
                     : `Kernel ${kernel.number} has no work for ${view.cores.join(' or ')} in this cycle.`;
}

// Says why the diagram shows means, or nothing.
function showBasis() {
  const running = tracedKernelsAt(view.cycle);
  const kernel = running.find(({engine}) => engine === 'aicore') ?? running[0];
  const mean = chosenTracks().find(track => !track.pieceAt(view.cycle).state);
  const isElsewhere = view.kernel?.stage > 0 && kernelsAt(view.cycle).includes(view.kernel);
  byId('basis').textContent = [
    isElsewhere && `These are the cores of stage 0. Kernel ${view.kernel.number} runs on stage ` +
                   `${view.kernel.stage}, which has no trace.`,
    mean && `These are averages, not this cycle: ${whyMeans(mean.core, kernel)}`,
    view.cores.every(core => isIdleAt(core, view.cycle)) && whyIdle(kernel),
  ].filter(Boolean).join(' ');
}

function showMoment() {
  paintDiagram();
  byId('units').replaceChildren(...chosenTracks().map(unitRow));
  showFlags();
  showBasis();
  const names = tracedKernelsAt(view.cycle).map(kernel => ` · ${kernel.number}. ${kernel.name}`);
  byId('moment').textContent = `cycle ${count(view.cycle)}${names.join('')}`;
  Object.assign(byId('slider'), {min: view.start, max: view.end - 1, value: view.cycle});
}

function startDiagram() {
  byId('core-section').hidden = cores.size === 0;
  if (cores.size === 0) return;
  listen(['cores'], drawDiagram);
  listen(['cores', 'cycle', 'trail', 'kernel'], showMoment);
  isNarrow.addEventListener('change', () => update({cores: view.cores}));
}
