'use strict';
// The data, what is selected, and small helpers. Names reach the page only as text nodes.

/** @type {(id: string) => any} */
const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const run = data.run;
const lastCycle = Math.max(run.cycles, 1);
// The time of one chip of each stage together, of which the kernels take their shares.
const allCycles = lastCycle * Math.max(data.stages.length, 1);

const kernels = data.kernels.sort((a, b) => a.number - b.number);
const hasAllKernels = kernels.length === run.kernelCount;
const cyclesOf = kernel => kernel.end - kernel.start;
const kernelByNumber = new Map(kernels.map(kernel => [kernel.number, kernel]));
const instructionById = new Map();
for (const {kernel, codes} of data.details) {
  for (const {profile, listing} of codes) {
    (listing ?? []).forEach(([line, unit, text, flag, path], pc) =>
      instructionById.set(profile.firstListing + pc, {pc, line, unit, text, flag, path}));
  }
  Object.assign(kernelByNumber.get(kernel.number) ?? {},
                {detail: kernel, profiles: codes.map(code => code.profile)});
}

// Numbers the streams of all stages in one list.
const STAGE_STREAMS = 1024;
const streamOf = kernel => kernel.stage * STAGE_STREAMS + kernel.stream;

const UNIT_ORDER = ['scalar', 'mte2', 'mte1', 'cube', 'vector', 'fixpipe', 'mte3'];
const HUES = {
  cube: 'blue', vector: 'green', scalar: 'slate', mte2: 'orange', mte1: 'sky', fixpipe: 'purple',
  mte3: 'vermilion', path: 'orange', dram: 'vermilion', l2: 'purple', launch: 'silver',
  blocks: 'sky', waiting: 'yellow', aicpu: 'indigo', dvpp: 'slate', flags: 'yellow', signals: 'indigo',
  compiler: 'indigo', link: 'indigo', idle: 'line',
};
const DARK_HUES = ['blue', 'slate', 'indigo'];
const hueOf = name => `--${HUES[name] ?? 'stall'}`;

function inkOn(name) {
  if (name === 'idle') return '--ink';
  return DARK_HUES.includes(HUES[name]) ? '--on-dark-hue' : '--on-light-hue';
}

// What the sections share. Each listens for the keys that it shows.
const view = {
  start: run.start, end: Math.max(run.end, 1), cycle: 0, kernel: null, cores: [], theme: false,
  trail: 0,  // while playing: how many cycles back a flag that has been taken is still listed
  filter: '', sort: 'Share', direction: -1, isGrouped: run.kernelCount > 10,
};
const isFramed = parent !== window;
const listeners = [];

function listen(keys, listener) {
  listeners.push({keys, listener});
}

function update(changes) {
  Object.assign(view, changes);
  for (const {keys, listener} of listeners) {
    if (keys.some(key => key in changes)) listener();
  }
}

function element(tag, attributes = {}, ...children) {
  const isDrawn = ['g', 'rect', 'text', 'path', 'polygon'].includes(tag);
  const node = isDrawn ? document.createElementNS(byId('diagram').namespaceURI, tag)
                       : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(child => child !== null));
  return node;
}

const swatch = name => element('i', {class: 'swatch', style: `background: var(${hueOf(name)})`});
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const withCommas = new Intl.NumberFormat('en-US');
const count = value => withCommas.format(Math.round(value));
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

function inUnits(value, step, units) {
  let index = 0;
  for (; value >= step && index < units.length - 1; index++) value /= step;
  const digits = Number.isInteger(value) || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return `${value.toFixed(digits)} ${units[index]}`.trim();
}

const bytes = value => inUnits(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const scaled = value => inUnits(value, 1000, ['', 'k', 'M', 'G', 'T', 'P']);
const duration = cycles => inUnits(1000 * cycles / run.clockMhz, 1000, ['ns', 'µs', 'ms', 's']);

// A bar of named shares, with a key that lists those too narrow for a label.
function shareBar(parts, total, inWords = name => name) {
  const shown = parts.filter(([, cycles]) => cycles / total >= 0.005);
  const label = (name, cycles) => `${name} ${percent(cycles / total)}`;
  return {
    bar: shown.map(([name, cycles]) => element('span', {
      style: `flex: ${cycles} 0 0; background: var(${hueOf(name)}); color: var(${inkOn(name)})`,
    }, cycles / total >= 0.16 ? label(name, cycles) : '')),
    key: shown.map(([name, cycles]) => element('span', {}, swatch(name), label(inWords(name), cycles))),
  };
}

const cell = (content, isNumber) => element('td', {class: isNumber ? 'number' : null}, content);

// A heading that starts with '#' marks a column of numbers.
function table(headings, rows, attributes = {}) {
  const head = headings.map(text => element(
    'th', {scope: 'col', class: text.startsWith('#') ? 'number' : null}, text.replace('#', '')));
  return element('table', attributes, element('thead', {}, element('tr', {}, head)),
                 element('tbody', {}, rows));
}

// A list whose rows have a button each is one tab stop, and the arrow keys move within it.
function setTabStop(body, chosen = body.rows[0]) {
  for (const row of body.rows) row.querySelector('button').tabIndex = row === chosen ? 0 : -1;
}

function walkRows({key, target, currentTarget: body}) {
  const row = target.closest('tr');
  const moves = {ArrowDown: row.nextSibling ?? row, ArrowUp: row.previousSibling ?? row,
                 Home: body.firstChild, End: body.lastChild};
  if (!(key in moves)) return false;
  setTabStop(body, moves[key]);
  moves[key].querySelector('button').focus();
  return true;
}

function enableArrowKeys(body) {
  body.addEventListener('keydown', event => walkRows(event) && event.preventDefault());
}

// The index of the last of the sorted values that is at most `value`, or -1.
function lastAtMost(values, value) {
  let low = -1;
  let high = values.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

const sortedOnce = cycles => [...new Set(cycles)].sort((a, b) => a - b);

function kernelsAt(cycle) {
  return kernels.filter(kernel => kernel.start <= cycle && cycle < kernel.end);
}
