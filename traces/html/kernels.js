// The table of kernels, and all that is known of the selected one.

const MOST_ROWS = 1000;
const cyclesOf = kernel => kernel.end - kernel.start;
const COLUMNS = [
  {title: '#', key: kernel => kernel.number, isNumber: true, rises: true},
  {title: 'Kernel', key: kernel => kernel.name, show: kernel => element(
    'button', {class: 'plain link clipped', type: 'button', title: kernel.name}, kernel.name)},
  {title: 'Operators', key: kernel => kernel.ops ?? '', show: kernel => element(
    'span', {class: 'clipped short', title: kernel.ops}, (kernel.ops ?? '').replaceAll(',', ', '))},
  {title: 'Time', key: cyclesOf, isNumber: true, show: kernel => duration(cyclesOf(kernel))},
  {title: 'Share', key: cyclesOf, isNumber: true,
   show: kernel => percent(cyclesOf(kernel) / allCycles, 1)},
  {title: 'Bound', key: kernel => kernel.bound, show: kernel => [swatch(kernel.bound), kernel.bound]},
  {title: 'Evidence', key: kernel => kernel.evidence},
  {title: 'Blocks', key: kernel => kernel.blocks, isNumber: true},
  {title: 'MACs', key: kernel => kernel.macs, isNumber: true, show: kernel => scaled(kernel.macs)},
  {title: 'DRAM', key: kernel => kernel.dramBytes, isNumber: true,
   show: kernel => bytes(kernel.dramBytes)},
];
const order = {column: COLUMNS[3], direction: -1};
let rowByKernel = new Map();

const cell = (content, isNumber) => element('td', {class: isNumber ? 'number' : null}, content);

function selectKernel(kernel) {
  const started = Math.min(kernel.start + (kernel.detail?.launch_cycles ?? 0), kernel.end - 1);
  view.cycle = Math.floor((started + kernel.end) / 2);
  const core = kernel.profiles?.[0]?.core;
  update({kernel, ...cores.has(core) && {cores: coreGroup(core)}});
}

function visitKernel(kernel) {
  selectKernel(kernel);
  showRange(kernel.start, cyclesOf(kernel));
  byId('detail').focus({preventScroll: true});
  byId('detail').scrollIntoView({block: 'start'});
}

function markSelectedRow() {
  for (const [kernel, row] of rowByKernel) {
    if (kernel === view.kernel) row.setAttribute('aria-current', 'true');
    else row.removeAttribute('aria-current');
  }
}

function fillKernelTable() {
  const wanted = byId('filter').value.toLowerCase();
  const {column, direction} = order;
  const compare = (a, b) => column.isNumber ? a - b : a.localeCompare(b, 'en', {numeric: true});
  const matches = kernels
    .filter(({name, ops, bound}) => `${name} ${ops} ${bound}`.toLowerCase().includes(wanted))
    .sort((a, b) => direction * compare(column.key(a), column.key(b)));
  rowByKernel = new Map(matches.slice(0, MOST_ROWS).map(kernel => [kernel, element(
    'tr', {click: () => visitKernel(kernel)},
    COLUMNS.map(({key, show, isNumber}) => cell((show ?? key)(kernel), isNumber)))]));
  byId('kernels').tBodies[0].replaceChildren(...rowByKernel.values());
  [...byId('kernels').tHead.rows[0].cells].forEach((heading, i) => heading.setAttribute(
    'aria-sort', COLUMNS[i] !== column ? 'none' : direction > 0 ? 'ascending' : 'descending'));
  byId('kernel-count').textContent = `${count(rowByKernel.size)} of ${count(run.kernelCount)}`;
  markSelectedRow();
}

function sortBy(column) {
  const natural = column.isNumber && !column.rises ? -1 : 1;
  order.direction = order.column === column ? -order.direction : natural;
  order.column = column;
  fillKernelTable();
}

// A heading that starts with '#' marks a column of numbers.
function table(headings, rows, attributes = {}) {
  const head = headings.map(text => element(
    'th', {scope: 'col', class: text.startsWith('#') ? 'number' : null}, text.replace('#', '')));
  return element('table', attributes, element('thead', {}, element('tr', {}, head)),
                 element('tbody', {}, rows));
}

function part(title, ...content) {
  return [element('h3', {}, title), ...content];
}

function unitsTable(detail) {
  const rows = UNIT_ORDER.map(unit => {
    const states = detail.states.filter(row => row.unit === unit && row.state !== 'idle');
    if (states.length === 0) return null;
    const busy = states.find(row => row.state === 'busy')?.share ?? 0;
    const stalls = states.filter(row => row.state !== 'busy');
    const stalled = stalls.reduce((sum, row) => sum + row.share, 0);
    const causes = stalls.map(row => `${stateInWords(row.state)} ${percent(row.share)}`);
    return element('tr', {}, cell(unit), cell(element('div', {class: 'meter'},
      element('span', {style: `width: ${100 * busy}%; background: var(${hueOf(unit)})`}),
      element('span', {style: `width: ${100 * stalled}%`, class: 'hatched'}))),
      cell(percent(busy), true),
      element('td', {class: 'wide'}, causes.filter(text => !text.endsWith(' 0%')).join(', ')));
  });
  return table(['Unit', '', '#Busy', 'Stalled'], rows);
}

function pathsTable(detail) {
  const row = (name, moved, useful) => element('tr', {}, cell(name), cell(bytes(moved), true),
                                               cell(useful === null ? '' : bytes(useful), true));
  return table(['Path', '#Moved', '#Useful'], [
    detail.paths.map(path => row(`${path.source} → ${path.destination}`, path.bytes,
                                 path.useful_bytes)),
    row('L2, in whole lines', detail.l2_bytes, null), row('DRAM', detail.dram_bytes, null),
  ]);
}

function bufferMap(detail) {
  const hues = {L1: 'mte2', L0A: 'mte1', L0B: 'mte1', L0C: 'cube', UB: 'vector', BT: 'mte1',
                FB: 'fixpipe'};
  return table(['Buffer', 'Written, by address', '#Used'], Object.keys(hues).map(space => {
    const buffers = detail.buffers.filter(buffer => buffer.space === space);
    if (buffers.length === 0) return null;
    const {capacity} = buffers[0];
    const pieces = buffers.map(buffer => element('span', {
      style: `left: ${100 * buffer.address / capacity}%; width: ${100 * buffer.bytes / capacity}%;` +
             `background: var(${hueOf(hues[space])})`,
      title: `${bytes(buffer.bytes)} at ${buffer.address}, from ${buffer.writer} at ${buffer.pc}`,
    }));
    const used = buffers.reduce((sum, buffer) => sum + buffer.bytes, 0);
    const label = pieces.map(piece => piece.title).join('; ');
    return element('tr', {}, cell(space),
      element('td', {class: 'wide'},
              element('div', {class: 'map', role: 'img', 'aria-label': label}, pieces)),
      cell(`${bytes(used)} of ${bytes(capacity)}`, true));
  }));
}

function codeTable(profile) {
  const most = profile.tallies.reduce((top, tally) => Math.max(top, tally[2]), 1);
  const rows = profile.tallies.map(([times, cycles, critical], pc) => {
    const insn = instructionById.get(profile.firstListing + pc);
    const width = percent(critical / most);
    return element('tr', {class: `code ${times ? '' : 'unused'} ${critical === most ? 'hottest' : ''}`},
      cell(pc, true),
      cell(insn.line || '', true), cell(count(times), true), cell(cycles ? count(cycles) : '', true),
      element('td', {
        class: 'number',
        style: `background: linear-gradient(to left, var(--chosen) ${width}, transparent ${width})`,
      }, critical ? count(critical) : ''),
      cell([swatch(insn.unit), insn.unit]), element('td', {style: 'width: 70%'}, insn.text));
  });
  const headings = ['#Pc', '#Line', '#Count', '#Cycles', '#Critical cycles', 'Unit', 'Instruction'];
  return part(`Code, as it ran on ${profile.core}`, element(
    'div', {class: 'scroll', tabindex: 0}, table(headings, rows, {class: 'listing'})));
}

function wasteLines(detail) {
  const coreCount = detail.cube_cores + detail.vector_cores;
  const balance = detail.mean_core_cycles / Math.max(detail.longest_core_cycles, 1);
  const padding = Math.max(1 - detail.macs / detail.padded_macs, 0);
  const conflicts = detail.conflicts.filter(row => row.share >= 0.005)
    .map(row => `${row.cause} ${percent(row.share)}`);
  return [
    coreCount > 1 && `${plural(detail.block_dim, 'block')} on ${coreCount} cores; the mean core ` +
                     `works ${percent(balance)} as long as the busiest.`,
    detail.padded_macs > 0 && `Padding is ${percent(padding, 1)} of the cube's work.`,
    detail.bank_conflict_cycles > 0 &&
      `Bank conflicts add ${count(detail.bank_conflict_cycles)} cycles, over all cores.`,
    conflicts.length > 0 && `Conflicts in L2 and DRAM take, of its time: ${conflicts.join(', ')}.`,
  ].filter(Boolean).map(line => element('p', {}, line));
}

function detailColumns(detail) {
  const critical = shareBar(detail.critical_path.map(row => [row.part, row.cycles]), detail.cycles);
  const nodes = detail.nodes.map(node => element(
    'li', {}, node.name ?? '', ' ', element('span', {class: 'quiet'}, node.op ?? '')));
  return element('div', {class: 'columns'},
    element('div', {},
      part('Next step', ...adviceLines(detail)),
      nodes.length ? part('Nodes', element('ul', {}, nodes)) : null,
      detail.schedule ? part('Schedule', element('p', {}, element('code', {}, detail.schedule)))
                      : null,
      wasteLines(detail),
      detail.buffers.length ? part('Buffer map', bufferMap(detail)) : null),
    element('div', {},
      critical.bar.length ? part('Critical path', element('div', {class: 'stack'}, critical.bar),
                                 element('p', {class: 'key'}, critical.key)) : null,
      detail.states.length ? part('Units, over the whole kernel and its launch', unitsTable(detail)) : null,
      part('Bytes', pathsTable(detail))));
}

function showDetail() {
  const {kernel} = view;
  byId('detail').hidden = !kernel;
  if (!kernel) return;
  const heading = element('div', {class: 'bar'},
    element('h2', {}, `${kernel.number}. ${kernel.name}`),
    element('output', {}, swatch(kernel.bound),
            `${kernel.bound}: ${kernel.evidence} · ${duration(cyclesOf(kernel))}`),
    element('button', {type: 'button', click: () => {
      showRange(kernel.start, cyclesOf(kernel));
      canvas.focus({preventScroll: true});
      byId('timeline-section').scrollIntoView();
    }}, 'Show on the timeline'));
  const body = kernel.detail ? [detailColumns(kernel.detail), ...kernel.profiles.flatMap(codeTable)]
                             : [element('p', {}, `Left out: vinci report --kernel ${kernel.number}`)];
  byId('detail').replaceChildren(heading, ...body);
  for (const box of byId('detail').querySelectorAll('.scroll')) {
    box.scrollTop = (box.querySelector('.hottest')?.offsetTop ?? 0) - box.clientHeight / 2;
  }
}

function startKernels() {
  const headings = COLUMNS.map(column => element(
    'th', {scope: 'col', class: column.isNumber ? 'number' : null},
    element('button', {class: 'plain', type: 'button', click: () => sortBy(column)}, column.title)));
  byId('kernels').append(element('thead', {}, element('tr', {}, headings)), element('tbody'));
  byId('filter').addEventListener('input', fillKernelTable);
  fillKernelTable();
  listen(['kernel'], markSelectedRow);
  listen(['kernel'], showDetail);
}
