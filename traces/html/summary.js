// The totals, the advice, the roofline and the notes.

const BOUND_MEANINGS = {
  cube: 'The cube', vector: 'The vector unit', scalar: 'Scalar issue', path: 'An on-chip path',
  dram: 'DRAM bandwidth', l2: 'L2 bandwidth', launch: 'Launch cost', blocks: 'Too few blocks',
  waiting: 'Pipes waiting on each other', compiler: 'The compiler, not the chip',
  aicpu: 'The AI CPU', dvpp: 'The image engine', link: 'The links between chips',
  idle: 'No kernel runs',
};

function showTotals() {
  const isFile = /^[^()]*\.\w+$/.test(run.workload);
  const title = `${isFile ? run.workload.split('/').at(-1) : run.workload} on ${run.chip}`;
  document.title = `${title}: Vinci report`;
  byId('title').textContent = title;
  const verdict = run.mismatches ? 'values DIFFER' : run.mismatches === 0 ? 'values match' : null;
  byId('subtitle').textContent = [
    `Run ${run.id}`, `${coresInWords()} at ${run.clockMhz} MHz`,
    run.chips > 1 && `${run.chips} chips as ${run.parallel}`, run.precision, verdict,
    run.timing === 'fast' && `fast timing, ${percent(run.executedShare, 1)} of the instructions executed`,
    `${run.created} UTC`,
  ].filter(Boolean).join(' · ');

  const perSecond = amount => scaled(1e6 * amount * run.clockMhz / lastCycle);
  const whose = run.chips === 1 ? '' : data.stages.length > 1 ? ', on a chip of each stage' : ', on each chip';
  const totals = [
    ['Time', duration(run.cycles), `${count(run.cycles)} cycles`],
    ['Of cube peak', percent(run.cubeShare ?? 0, 1), `${scaled(run.macs)} MACs${run.chips > 1 ? ' in the model' : ''}`],
    ['Of DRAM peak', percent(run.dramShare ?? 0, 1), `${bytes(run.dramBytes)} moved${whose}`],
    ['Kernels', count(run.kernelCount), `${count(run.instructions)} instructions${whose}`],
    ['Energy, estimated', inUnits(1e6 * run.energyMj, 1000, ['nJ', 'µJ', 'mJ', 'J']),
     `${inUnits(1e6 * run.energyMj * run.clockMhz / lastCycle, 1000, ['mW', 'W', 'kW'])} on average` +
     (run.chips > 1 ? ', on all chips' : '')],
  ];
  if (run.tokens > 0) totals.push(['Tokens a second', perSecond(run.tokens), `${count(run.tokens)} in this run`]);
  if (run.training) {
    const {samples, weights, gradients, optimiser, saved} = run.training;
    totals.push(['Samples a second', perSecond(samples), `${count(samples)} in this step`]);
    byId('training').textContent =
      `A training step, which holds ${bytes(weights)} of weights, ${bytes(gradients)} of gradients, ` +
      `${bytes(optimiser)} of optimiser state and ${bytes(saved)} of saved activations.`;
  }
  byId('totals').append(...totals.map(([name, figure, aside]) => element('div', {},
    element('dt', {}, name), element('dd', {class: 'figure'}, figure), element('dd', {}, aside))));
}

function adviceLines({advice, try: options}) {
  // A kernel's name in a --schedule may hold anything, so only a run of --set is split.
  const pieces = options?.startsWith('--set') ? options.split(/ (?=--set )/) : [options];
  const chips = pieces.map(piece => [element('code', {}, piece), ' ']);
  return [element('p', {}, advice), options ? element('p', {class: 'try'}, 'Try ', chips) : null];
}

function adviceCard(row) {
  const kernel = kernelByNumber.get(row.number);
  const costliest = kernel && [
    element('p', {class: 'quiet'},
            row.count > 1 ? `${count(row.count)} kernels. The costliest: ` : '', kernel.evidence),
    element('p', {}, element('button', {
      class: 'plain link clipped', type: 'button', title: kernel.name,
      click: () => visitKernel(kernel),
    }, `${kernel.number}. ${kernel.name}`)),
  ];
  return element('div', {class: 'advice'},
    element('p', {class: 'heading'},
            element('strong', {}, swatch(row.bound), BOUND_MEANINGS[row.bound] ?? row.bound),
            element('span', {}, percent(row.own / allCycles))),
    costliest ?? null, adviceLines(row));
}

function showAdvice() {
  const idle = data.bounds.reduce((rest, row) => rest - row.own, allCycles);
  const {bar, key} = shareBar([...data.bounds.map(row => [row.bound, row.own]), ['idle', idle]],
                              allCycles, bound => BOUND_MEANINGS[bound] ?? bound);
  byId('overlaps').hidden = kernels.every(kernel => kernel.own === cyclesOf(kernel));
  byId('bounds').append(...bar);
  byId('bounds-key').append(...key);
  byId('advice').append(...data.bounds.slice(0, 3).map(adviceCard));
}

function showStages() {
  byId('stages-section').hidden = data.stages.length === 0;
  const timeAndShare = cycles => `${duration(cycles)} (${percent(cycles / lastCycle, 0)})`;
  const rows = data.stages.map(row => element('tr', {}, [
    count(row.stage), count(row.chips), ...[row.compute, row.exposed, row.idle].map(timeAndShare),
    bytes(row.linkBytes), percent(row.linkCycles / lastCycle, 1), bytes(row.memoryBytes),
  ].map(figure => cell(figure, true))));
  if (rows.length > 0) {
    byId('stages').append(table(['#Stage', '#Chips', '#Computing', '#Exposed communication',
                                 '#Idle (bubbles)', '#Sent', '#Links busy', '#Memory'], rows));
  }
}

function showRoles() {
  byId('roles-section').hidden = data.roles.length === 0;
  const rows = data.roles.map(row => {
    const longest = kernelByNumber.get(row.number);
    const figures = [count(row.count), duration(row.cycles), percent(row.own / allCycles, 1),
                     scaled(row.macs), bytes(row.dramBytes)];
    return element('tr', {click: () => longest && visitKernel(longest)},
                   cell(element('button', {class: 'plain link', type: 'button'}, row.role), false),
                   figures.map(figure => cell(figure, true)));
  });
  const roles = table(['Role', '#Kernels', '#Time', '#Share', '#MACs', '#DRAM'], rows);
  setTabStop(roles.tBodies[0]);
  enableArrowKeys(roles.tBodies[0]);
  byId('roles').append(roles);
}

function showNotes() {
  byId('repeated-key').hidden = run.executedShare === 1;
  const items = lines => lines.map(line => element('li', {}, line));
  byId('notices').append(...items(data.notices.length ? data.notices : ['None.']));
  byId('left-out').append(...items(data.leftOut.length ? data.leftOut : ['Nothing.']));
  byId('command').textContent = run.command ?? `Vinci ${run.version}`;
  byId('roofline-section').hidden = !data.roofline;
  byId('roofline-link').hidden = !data.roofline;
  if (data.roofline) {
    byId('roofline').src = `data:image/svg+xml,${encodeURIComponent(data.roofline)}`;
  }
}
