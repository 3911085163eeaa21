// The table of kernels. A row is one kernel, or a group of equal ones under its first, as in the
// summary that `vinci run` prints.

const MOST_ROWS = 1000;

// `key` sorts a column, and `text` is what it shows and what the filter reads.
const numberColumn = (title, key, format = count) =>
  ({title, key, text: row => format(key(row)), isNumber: true});
const textColumn = (title, text) => ({title, key: text, text, isNumber: false});
const COLUMNS = [
  {...numberColumn('#', row => row.number, String), rises: true},
  {...textColumn('Kernel', row => row.name), show: (text, row) => element(
    'button', {class: 'plain link clipped', type: 'button', title: row.name}, text)},
  numberColumn('Share', row => row.own, own => percent(own / allCycles, 1)),
  numberColumn('Time', row => row.cycles, duration),
  numberColumn('Count', row => row.count),
  {...textColumn('Bound', row => row.bound), show: text => [swatch(text), text]},
  textColumn('Evidence', row => row.evidence),
  {...textColumn('Operators', row => (row.ops ?? '').replaceAll(',', ', ')),
   show: text => element('span', {class: 'clipped short', title: text}, text)},
  numberColumn('Blocks', row => row.blocks),
  numberColumn('MACs each', row => row.macs, scaled),
  numberColumn('DRAM each', row => row.dramBytes, bytes),
];

const singleRows = kernels.map(kernel => ({...kernel, kernel, count: 1, cycles: cyclesOf(kernel)}));
const groupRows = kernels.filter(kernel => kernel.sums).map(kernel => {
  const [alike, cycles, own] = kernel.sums;
  return {...kernel, kernel, count: alike, cycles, own};
});
let shownRows = [];

function selectKernel(kernel) {
  const started = Math.min(kernel.start + (kernel.detail?.launch_cycles ?? 0), kernel.end - 1);
  const core = run.core ?? kernel.profiles?.[0]?.core;
  update({kernel, cycle: clamp(Math.floor((started + kernel.end) / 2), 0, lastCycle - 1),
          ...cores.has(core) && {cores: coreGroup(core)}});
}

function visitKernel(kernel) {
  markPlace();
  selectKernel(kernel);
  showRange(kernel.start, cyclesOf(kernel));
  byId('detail').focus({preventScroll: true});
  byId('detail').scrollIntoView({block: 'start'});
}

function markSelectedRow() {
  const body = byId('kernels').tBodies[0];
  const chosen = shownRows.findIndex(
    row => row.kernel === view.kernel || (row.count > 1 && row.number === view.kernel?.group));
  body.querySelector('[aria-current]')?.removeAttribute('aria-current');
  body.rows[chosen]?.setAttribute('aria-current', 'true');
  setTabStop(body, body.rows[chosen]);
}

// Few keyboards have a µ, and text that is copied from the table has tabs.
const plainText = text => text.toLowerCase().replaceAll('µ', 'u').replace(/\s+/g, ' ').trim();

// Where a group's row does not match, those of its kernels that do are listed singly.
function matchingRows() {
  const wanted = plainText(view.filter);
  const matches = row => !wanted || plainText(COLUMNS.map(({text}) => text(row)).join(' ')).includes(wanted);
  const groups = view.isGrouped ? groupRows.filter(matches) : [];
  const covered = new Set(groups.map(row => row.number));
  return [...groups, ...singleRows.filter(row => !covered.has(row.group) && matches(row))];
}

function fillKernelTable() {
  const sorter = COLUMNS.find(({title}) => title === view.sort);
  const compare = (a, b) => sorter.isNumber ? a - b : a.localeCompare(b, 'en', {numeric: true});
  shownRows = matchingRows()
    .sort((a, b) => view.direction * compare(sorter.key(a), sorter.key(b)) || a.number - b.number)
    .slice(0, MOST_ROWS);
  const cellOf = (column, row) =>
    cell('show' in column ? column.show(column.text(row), row) : column.text(row), column.isNumber);
  byId('kernels').tBodies[0].replaceChildren(...shownRows.map(row => element(
    'tr', {click: () => visitKernel(row.kernel)}, COLUMNS.map(column => cellOf(column, row)))));
  [...byId('kernels').tHead.rows[0].cells].forEach((heading, i) => heading.setAttribute(
    'aria-sort', COLUMNS[i] !== sorter ? 'none' : view.direction > 0 ? 'ascending' : 'descending'));

  const listed = shownRows.reduce((sum, row) => sum + row.count, 0);
  byId('kernel-count').textContent = `${count(listed)} of ${count(run.kernelCount)}` +
                                     (listed > shownRows.length ? `, in ${plural(shownRows.length, 'row')}` : '');
  byId('filter').value = view.filter;
  byId('grouped').checked = view.isGrouped;
  markSelectedRow();
}

function sortBy({title, isNumber, rises = false}) {
  const natural = isNumber && !rises ? -1 : 1;
  update({sort: title, direction: view.sort === title ? -view.direction : natural});
}

function startKernels() {
  const headings = COLUMNS.map(column => element(
    'th', {scope: 'col', class: column.isNumber ? 'number' : null},
    element('button', {class: 'plain', type: 'button', click: () => sortBy(column)}, column.title)));
  byId('kernels').append(element('thead', {}, element('tr', {}, headings)), element('tbody'));
  enableArrowKeys(byId('kernels').tBodies[0]);
  byId('filter').addEventListener('input', ({target}) => update({filter: target.value}));
  byId('grouped').addEventListener('change', ({target}) => update({isGrouped: target.checked}));
  byId('grouped').parentElement.hidden = run.groupCount === run.kernelCount;
  fillKernelTable();
  listen(['filter', 'sort', 'isGrouped'], fillKernelTable);
  listen(['kernel'], markSelectedRow);
  listen(['kernel'], showDetail);
}
