// What can be said of a unit where its single cycles are not known. A window of the trace may span
// many kernels, so it is used only if no kernel's own figure is closer.

const IDLE = {state: 'idle', busy: 0, stalled: 0};

// The trace is of the first stage's chip.
const coreKernels = kernels.filter(kernel => kernel.stage === 0 && kernel.engine === 'aicore');

// A phase is a time in which the same kernels run on the cores.
const phaseStarts = sortedOnce([0, ...coreKernels.flatMap(kernel => [kernel.start, kernel.end])]);
const phases = phaseStarts.map((start, i) => ({start, end: phaseStarts[i + 1] ?? Infinity, running: []}));
for (const kernel of coreKernels) {
  for (let i = lastAtMost(phaseStarts, kernel.start); phaseStarts[i] < kernel.end; i++) {
    phases[i].running.push(kernel);
  }
}

const runsAlone = kernel => kernel.own === cyclesOf(kernel);

// A kernel that runs alone takes the lowest cores of each kind. Beside others it takes any.
function mayUse(kernel, core, unit) {
  const launched = kernel[kindOf(core)];
  return unit in kernel.busy && launched > (runsAlone(kernel) ? indexOf(core) : 0);
}

// The best figure for a cycle, and the cycle until which it holds.
function meanAt(core, unit, cycle) {
  const phase = phases[lastAtMost(phaseStarts, cycle)];
  const lone = phase.running.find(runsAlone);
  if ((lone || hasAllKernels) && !phase.running.some(kernel => mayUse(kernel, core, unit))) {
    return {piece: IDLE, until: phase.end};
  }
  const {span, units} = cores.get(core);
  const index = Math.floor(cycle / span);
  const start = index * span;
  const end = Math.min(start + span, lastCycle);
  const busy = (units[unit][index] ?? 0) / (end - start);
  const until = Math.min(end, phase.end);
  // In repeated cycles, a window holds only a mean over the kernel's cores.
  if (lone && busy > 0 && (start < lone.start || end > lone.end - lone.repeated)) {
    return {piece: {state: null, busy: lone.busy[unit], stalled: 0, kernel: lone, unit}, until};
  }
  return {piece: {state: null, busy, stalled: 0, start, end}, until};
}

function meanInWords({busy, kernel, unit, start, end}) {
  const mean = `mean ${percent(busy)} busy`;
  if (!kernel) return `${mean}, over cycles ${count(start)} to ${count(end)}`;
  const isOfBothKinds = vectorsPerCube > 0 && kernel.aic > 0 && kernel.aiv > 0 &&
                        ['scalar', 'mte2', 'mte3'].includes(unit);
  return `${mean}, over kernel ${kernel.number} and its ${isOfBothKinds ? 'cube and vector ' : ''}cores`;
}
