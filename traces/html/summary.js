// The totals, the advice, the roofline and the notes.

const BOUND_MEANINGS = {
  cube: 'The cube', vector: 'The vector unit', scalar: 'Scalar issue', path: 'An on-chip path',
  dram: 'DRAM bandwidth', l2: 'L2 bandwidth', launch: 'Launch cost', blocks: 'Too few blocks',
  waiting: 'Pipes waiting on each other', compiler: 'The compiler, not the chip',
  aicpu: 'The AI CPU', dvpp: 'The image engine', link: 'The links between chips',
};

function showTotals() {
  const isFile = /^[^()]*\.\w+$/.test(run.workload);
  const title = `${isFile ? run.workload.split('/').at(-1) : run.workload} on ${run.chip}`;
  document.title = `${title}: Vinci report`;
  byId('title').textContent = title;
  const verdict = run.mismatches ? 'values DIFFER' : run.mismatches === 0 ? 'values match' : null;
  byId('subtitle').textContent = [
    `Run ${run.id}`, `${plural(parseInt(chip['core.count']), 'core')} at ${run.clockMhz} MHz`,
    run.chips > 1 && `${run.chips} chips as ${run.parallel}`, run.precision, verdict,
    run.timing === 'fast' && `fast timing, ${percent(run.executedShare, 1)} executed`,
    `${run.created} UTC`,
  ].filter(Boolean).join(' · ');

  const totals = [
    ['Time', duration(run.cycles), `${count(run.cycles)} cycles`],
    ['Of cube peak', percent(run.cubeShare ?? 0, 1), `${scaled(run.macs)} MACs`],
    ['Of DRAM peak', percent(run.dramShare ?? 0, 1), `${bytes(run.dramBytes)} moved`],
    ['Kernels', count(run.kernelCount), `${count(run.instructions)} instructions`],
    ['Energy, estimated', inUnits(1e6 * run.energyMj, 1000, ['nJ', 'µJ', 'mJ', 'J']),
     `${inUnits(1e6 * run.energyMj * run.clockMhz / lastCycle, 1000, ['mW', 'W', 'kW'])} on average`],
  ];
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
  const longest = kernel && [
    element('p', {class: 'quiet'},
            row.count > 1 ? `${count(row.count)} kernels. The longest: ` : '', kernel.evidence),
    element('p', {}, element('button', {
      class: 'plain link clipped', type: 'button', title: kernel.name,
      click: () => visitKernel(kernel),
    }, `${kernel.number}. ${kernel.name}`)),
  ];
  return element('div', {class: 'advice'},
    element('p', {class: 'heading'},
            element('strong', {}, swatch(row.bound), BOUND_MEANINGS[row.bound] ?? row.bound),
            element('span', {}, duration(row.cycles))),
    longest ?? null, adviceLines(row));
}

function showAdvice() {
  const total = data.bounds.reduce((sum, row) => sum + row.cycles, 0);
  const {bar, key} = shareBar(data.bounds.map(row => [row.bound, row.cycles]), total,
                              bound => BOUND_MEANINGS[bound] ?? bound);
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
    const figures = [count(row.count), duration(row.cycles), percent(row.cycles / allCycles, 1),
                     scaled(row.macs), bytes(row.dramBytes)];
    return element('tr', {click: () => longest && visitKernel(longest)},
                   cell(element('button', {class: 'plain link', type: 'button'}, row.role), false),
                   figures.map(figure => cell(figure, true)));
  });
  if (rows.length > 0) {
    byId('roles').append(table(['Role', '#Kernels', '#Time', '#Share', '#MACs', '#DRAM'], rows));
  }
}

function showNotes() {
  byId('repeated-key').hidden = run.executedShare === 1;
  const items = lines => lines.map(line => element('li', {}, line));
  const leftOut = [...data.leftOut];
  const isSample = kernel => kernel.profiles?.some(
    profile => profile.sampledCycles < kernel.end - kernel.start);
  if (run.trace === 'cycle' && (cores.size > 1 || kernels.some(isSample))) {
    leftOut.push('Instructions and flags beyond a sample: the start of each kernel, on the cores ' +
                 'of its block 0. A run with --trace instruction records all.');
  }
  byId('notices').append(...items(data.notices.length ? data.notices : ['None.']));
  byId('left-out').append(...items(leftOut.length ? leftOut : ['Nothing.']));
  byId('command').textContent = run.command ?? `Vinci ${run.version}`;
  byId('roofline-section').hidden = !data.roofline;
  byId('roofline-link').hidden = !data.roofline;
  if (data.roofline) {
    byId('roofline').src = `data:image/svg+xml,${encodeURIComponent(data.roofline)}`;
  }
}
