// Work that comes and goes: dropped files, links, and the saved file that scripts/mark reads.

import {byId, data, download, pack, toast, unpack} from './common.js';
import {OWN} from './guide.js';
import {MOST_TEXT_BYTES, languageOf, readSheet, safeName} from './sheet.js';
import {recall, remember, storeFiles, storeSheet, storedSheet, storedSheets} from './storage.js';

// Of both the saved file and the link.
const WORK_VERSION = 1;
const MOST_WORK_BYTES = 16 << 20;
const MOST_DROPPED_BYTES = 1 << 30;
const LINK = /#share=([\w%+/=]+)/;

const workText = sheets => JSON.stringify({vinci_work: WORK_VERSION, sheets}, null, 1);

// Gives a list of [id, sheet].
function readWork(text) {
  const {vinci_work: version, sheets} = JSON.parse(text) ?? {};
  if (version > WORK_VERSION) {
    throw new Error(`it has version ${version}, and this page reads up to ${WORK_VERSION}`);
  }
  if (version !== WORK_VERSION || !sheets) throw new Error('it is not work that this page saved');
  return Object.entries(sheets).map(([id, sheet]) => [id, readSheet(sheet)]);
}

// A file of the user's own never replaces another's text. Gives the new topic's id.
function addOwn(sheet) {
  let id = OWN + sheet.name;
  const isTaken = stored => stored && stored.text !== sheet.text;
  for (let copy = 2; isTaken(storedSheet(id)); copy++) id = `${OWN}${sheet.name} (${copy})`;
  storeSheet(id, sheet);
  return id;
}

// Stores the sheet of a link, if the text has one, and gives its topic's id.
export async function openLink(text) {
  const [, packed] = text.match(LINK) ?? [];
  if (!packed) return null;
  try {
    const blob = await unpack(decodeURIComponent(packed), MOST_WORK_BYTES);
    const [[, sheet]] = readWork(await blob.text());
    return addOwn({...sheet, passed: false});
  } catch (error) {
    toast(`The link cannot be opened, and may have been cut short: ${error.message}`);
    return null;
  }
}

async function openWork(file) {
  if (file.size > MOST_WORK_BYTES) throw new Error('it passes the limit of 16 MiB');
  const sheets = readWork(await file.text());
  const replaced = sheets.filter(([id, {text}]) => (storedSheet(id)?.text ?? text) !== text);
  if (replaced.length > 0 && !confirm(`Replace your text of ${replaced.map(([id]) => id).join(', ')}?`)) {
    return null;
  }
  for (const [id, sheet] of sheets) storeSheet(id, sheet);
  toast(`Opened ${file.name}, with ${sheets.length} of your programs.`);
  return sheets[0]?.[0];
}

// Editors on Windows may save UTF-16, which starts with a mark.
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = {'255,254': 'utf-16le', '254,255': 'utf-16be'}[bytes.subarray(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

// One file is the workload, and the others lie beside it, as weights or a chip file would.
async function openWorkload(files) {
  const main = files.find(({name}) => name === 'config.json') ?? files.find(languageOf);
  if (!main) throw new Error('it is none of .onnx, .onnxtxt, .json, .vk, .tile, .vasm, .vom, .csv or .vinci');
  if (files.reduce((sum, file) => sum + file.size, 0) > MOST_DROPPED_BYTES) {
    throw new Error('a browser takes at most 1 GiB of files. Timing needs no external weights');
  }
  const isText = !['model', 'program'].includes(languageOf(main)) && main.size <= MOST_TEXT_BYTES;
  const blobs = {};
  for (const file of files.filter(each => each !== main || !isText)) {
    blobs[safeName(file.name)] = new Blob([await file.arrayBuffer()]);
  }
  const id = addOwn(readSheet({name: main.name, text: isText ? await textOf(main) : null}));
  await storeFiles(id, blobs);
  return id;
}

// `open` shows a topic by its id, and `currentSheet` gives the sheet that is shown.
export function startExchange(open, currentSheet) {
  const openFiles = async files => {
    if (files.length === 0) return;
    try {
      const work = files.find(file => file.name.endsWith('.vinci'));
      const id = await (work ? openWork(work) : openWorkload(files));
      if (id) open(id);
    } catch (error) {
      toast(`${files[0].name} cannot be opened: ${error.message}.`);
    }
  };
  byId('open').addEventListener('click', () => byId('picker').click());
  byId('picker').addEventListener('change', async () => {
    await openFiles([...byId('picker').files]);
    byId('picker').value = '';
  });
  watchDrops(openFiles);
  // A link from another copy of the page can be pasted anywhere in this one.
  addEventListener('paste', async event => {
    const text = event.clipboardData.getData('text').trim();
    if (!LINK.test(text) || /\s/.test(text)) return;
    event.preventDefault();
    event.stopPropagation();
    const id = await openLink(text);
    if (id) open(id);
  }, {capture: true});
  byId('share').addEventListener('click', () => share(currentSheet()));
}

function watchDrops(openFiles) {
  const hasFiles = event => event.dataTransfer.types.includes('Files');
  addEventListener('dragover', event => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    byId('drop').hidden = false;
  }, {capture: true});
  byId('drop').addEventListener('dragleave', () => { byId('drop').hidden = true; });
  addEventListener('drop', event => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    byId('drop').hidden = true;
    openFiles([...event.dataTransfer.files]);
  }, {capture: true});
}

async function share(sheet) {
  if (sheet.text === null && !Object.hasOwn(data.models, sheet.name)) {
    toast('A link cannot hold this file. Send the file itself.');
    return;
  }
  const packed = await pack(workText({shared: sheet}));
  byId('link').value = `${location.href.split('#')[0]}#share=${encodeURIComponent(packed)}`;
  byId('share-note').hidden = location.protocol !== 'file:';
  byId('share-dialog').showModal();
  byId('link').select();
}

byId('share-dialog').addEventListener('submit', ({submitter}) => {
  if (submitter.value !== 'copy') return;
  // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
  byId('link').select();
  if (document.execCommand('copy')) toast('The link is copied.');
});

byId('save').addEventListener('click', () => {
  const exercises = data.topics.filter(topic => topic.marking);
  const passed = exercises.filter(({id}) => storedSheet(id)?.passed);
  byId('save-tally').textContent = `You have passed ${passed.length} of ${exercises.length} exercises.`;
  byId('student').value = recall('student') ?? '';
  byId('save-dialog').showModal();
});

byId('save-dialog').addEventListener('submit', ({submitter}) => {
  if (submitter.value !== 'save') return;
  const student = byId('student').value.trim();
  remember('student', student);
  const sheets = Object.entries(storedSheets())
    .filter(([id, sheet]) => sheet.text !== null || !id.startsWith(OWN));
  download(`${safeName(student) || 'work'}.vinci`, new Blob([workText(Object.fromEntries(sheets))]));
});
