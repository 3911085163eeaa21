// The chip's controls. The presets, their values and the keys' meanings come from `vinci chips`.

import {byId, element} from './common.js';
import {ask} from './process.js';

const MAIN_KEYS = {
  'core.count': 'Cores', 'core.clock_mhz': 'Clock, MHz', 'vector.bytes': 'Vector bytes',
  'cube.m': 'Cube M', 'cube.k': 'Cube K', 'cube.n': 'Cube N',
  'l0a.size': 'L0A', 'l0b.size': 'L0B', 'l0c.size': 'L0C',
  'l1.size': 'L1', 'ub.size': 'UB', 'l2.size': 'L2',
  'l2.bandwidth': 'L2 bandwidth', 'dram.bandwidth': 'DRAM bandwidth', 'dram.latency': 'DRAM latency',
};

let shown = {sheet: null, onChange: null};
const change = changes => shown.onChange(changes);

async function describe(...words) {
  const {status, out} = await ask('chips', ...words, '--json');
  return status === 0 ? JSON.parse(out) : null;
}

// Multiplies the number that a value starts with, and keeps its unit. A count stays whole.
function scaled(text, factor) {
  return text.replace(/^[\d.]+/, number => {
    const product = Number((number * factor).toPrecision(6));
    return number === text ? Math.max(Math.round(product), 1) : product;
  });
}

function control({key, text, meaning, range}) {
  const input = element('input', {
    'id': `key-${key}`, 'data-key': key, 'data-usual': text, 'spellcheck': 'false',
    'change': () => setTo(input.value.trim()),
  });
  const setTo = value => {
    const set = {...shown.sheet.set, [key]: value};
    if (value === '' || value === text) delete set[key];
    change({set});
  };
  const step = (sign, name, factor) => element('button', {
    'type': 'button', 'aria-label': `${name} ${key}`, 'click': () => setTo(scaled(input.value, factor)),
  }, sign);
  return element('div', {title: `${key}: ${meaning} ${range}.`},
                 element('label', {for: input.id}, MAIN_KEYS[key]),
                 element('span', {}, step('½', 'Halve', 0.5), input, step('×2', 'Double', 2)));
}

// Shows a sheet's chip. `onChange` gets the changes to the sheet that the user asks for.
export async function showChip(sheet, onChange) {
  const request = {sheet, onChange};
  shown = request;
  const {chips} = await describe();
  // Without --chip, the program's own .chip line holds.
  const [, named, keys = ''] = sheet.text?.match(/^\s*\.chip\s+(\w+)([^;#\n]*)/m) ?? [];
  const usual = named ?? chips.find(chip => chip.default).name;
  const ownKeys = sheet.chip ? [] : keys.match(/\S+=\S+/g) ?? [];
  const chip = await describe(sheet.chip || usual, ...ownKeys.flatMap(key => ['--set', key]));
  if (shown !== request) return;

  const changes = Object.keys(sheet.set).length;
  byId('chip-button').textContent = `Chip: ${sheet.chip || usual}${changes ? ` +${changes}` : ''}`;
  byId('chip-reset').hidden = changes === 0;
  byId('chip-about').textContent = chip?.about ?? '';
  byId('preset').replaceChildren(
    element('option', {value: ''}, `${usual} (${named ? 'as the program says' : 'the default'})`),
    ...chips.map(({name}) => element('option', {}, name)));
  byId('preset').value = sheet.chip;

  // The controls stay while their chip does, so that they keep the keyboard's focus.
  if (byId('keys').dataset.chip !== `${chip?.name} ${ownKeys}`) {
    byId('keys').dataset.chip = `${chip?.name} ${ownKeys}`;
    byId('keys').replaceChildren(...Object.keys(MAIN_KEYS).flatMap(
      key => chip?.parameters.filter(parameter => parameter.key === key) ?? []).map(control));
  }
  for (const input of byId('keys').querySelectorAll('input')) {
    input.value = sheet.set[input.dataset.key] ?? input.dataset.usual;
    input.classList.toggle('changed', input.dataset.key in sheet.set);
  }
}

export function setChipOpen(isOpen) {
  byId('chip').hidden = !isOpen;
  byId('chip-button').setAttribute('aria-expanded', isOpen);
}

byId('preset').addEventListener('change', () => change({chip: byId('preset').value, set: {}}));
byId('chip-reset').addEventListener('click', () => change({set: {}}));
byId('chip-button').addEventListener('click', () => setChipOpen(byId('chip').hidden));
