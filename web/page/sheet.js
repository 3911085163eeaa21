// A sheet is a program with its settings: {name, text, chip, set, options, against}. The name's
// suffix gives the language, and `text` is null for a file that cannot be edited. This file turns
// a sheet into vinci's command line.

import {ask} from './process.js';

export const MOST_TEXT_BYTES = 1 << 20;
const LANGUAGES = {
  vasm: 'assembly', tile: 'assembly', vk: 'graph', onnxtxt: 'graph', json: 'config', csv: 'table',
  onnx: 'model', vom: 'program',
};
// The commands that the buttons run.
const COMMANDS = ['run', 'verify', 'llm'];

export const isExpression = sheet => sheet.name === 'expression';
export const languageOf = sheet =>
  isExpression(sheet) ? 'graph' : LANGUAGES[sheet.name.toLowerCase().match(/\.(\w+)$/)?.[1]];

// A file's name that is neither a path nor an option.
export const safeName = name => name.replace(/[/\\\0]|^[-.]/g, '_');

// Checks a sheet that comes from a link, a file or the browser's storage.
export function readSheet(value) {
  const {name, text, chip = '', set = {}, options = '', against = '', passed} = value ?? {};
  const isWhole = [name, chip, options, against, ...Object.values(set ?? [0]), text ?? '']
    .every(part => typeof part === 'string');
  if (!isWhole || !languageOf({name})) throw new Error('it holds no program');
  if (text?.length > MOST_TEXT_BYTES) throw new Error('its program passes the limit of 1 MiB');
  return {name: safeName(name), text: text ?? null, chip, set: {...set}, options, against,
          ...passed === true && {passed}};
}

// Splits at spaces outside quotes. Phones and word processors curl quotes and join dashes.
function splitWords(text) {
  const plain = text.replace(/[‘’]/g, '\'').replace(/[“”]/g, '"').replace(/(^|\s)[–—]/g, '$1--');
  return (plain.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [])
    .map(word => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
}

export const joinWords = words => words.map(
  word => /^[\w+,./:=-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`).join(' ');

async function flagsOf(command) {
  const {out} = await ask('help', command);
  return new Set(out.match(/(?<=^ {2})-[\w-]+/gm));
}

// One field holds the options of all the buttons, so each command gets those that it takes. A flag
// that no button takes is passed on, for vinci to refuse by name.
async function optionsFor(command, sheet) {
  const [own, ...others] = await Promise.all([command, ...COMMANDS].map(flagsOf));
  let isTaken = true;
  return splitWords(sheet.options).filter(word => {
    const [flag] = word.split('=');
    if (/^-\D/.test(word)) isTaken = own.has(flag) || !others.some(flags => flags.has(flag));
    return isTaken;
  });
}

export async function commandLine(command, sheet) {
  return [
    command, ...isExpression(sheet) ? ['-e', sheet.text.trimEnd()] : [sheet.name],
    ...sheet.chip ? ['--chip', sheet.chip] : [],
    ...Object.entries(sheet.set).flatMap(([key, value]) => ['--set', `${key}=${value}`]),
    ...await optionsFor(command, sheet),
  ];
}

// `attached` are the files that were dropped with the sheet, or that it names.
export const filesOf = (sheet, attached) =>
  ({...attached, ...sheet.text !== null && {[sheet.name]: new Blob([sheet.text])}});
