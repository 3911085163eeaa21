// Joins the parts. The address's fragment names the topic, the topic has a sheet, and an action on
// the sheet gives a result.

import {perform, proofread, stop} from './actions.js';
import {setChipOpen, showChip} from './chip.js';
import {byId, count, data, download, element, showSide, toast, unpack} from './common.js';
import {onCursor, onEdit, showError, showProgram} from './editor.js';
import {openLink, startExchange} from './exchange.js';
import {allTopics, isInstruction, listTopics, openManual, showTopic} from './guide.js';
import {forgetLines} from './inspector.js';
import {modules, unlessStopped} from './process.js';
import {outdateResult, pinnedResult, showProgress, showResult, showStopped, tellTheme} from './results.js';
import {isExpression, languageOf} from './sheet.js';
import {recall, remember, storeFiles, storeSheet, storedFiles, storedSheet} from './storage.js';

const PROOFREAD_MILLISECONDS = 700;  // after the last key
const QUICK_MILLISECONDS = 2000;  // a run as short as this is repeated when the chip changes
const CLOCK_MILLISECONDS = 250;

let topic = null;
let sheet = null;  // never changed in place, so that a result keeps the sheet that it ran
let attached = null;  // a promise of the files beside the sheet
let running = null;  // stands for the action that is under way
let last = null;  // the last result
let proofreadTimer;

async function attachedFiles(id, {name, text}) {
  const files = await storedFiles(id);
  const isBuiltIn = text === null && !files[name] && Object.hasOwn(data.models, name);
  return isBuiltIn ? {[name]: await unpack(data.models[name])} : files;
}

function changeSheet(changes) {
  sheet = {...sheet, ...changes};
  if (sheet.text !== storedSheet(topic.id)?.text) sheet.passed = false;
  storeSheet(topic.id, sheet);
  outdateResult();
  listTopics(topic);
  showChip(sheet, changeChip);
}

function changeChip(changes) {
  changeSheet(changes);
  if (last?.milliseconds < QUICK_MILLISECONDS) act(last.action === 'mark' ? 'run' : last.action);
}

function addOption(option) {
  changeSheet({options: `${sheet.options} ${option}`.trim()});
  byId('options').value = sheet.options;
  act(last.action);
}

function cancel() {
  running = null;
  clearTimeout(proofreadTimer);
  stop();
}

async function act(action, view = {}) {
  cancel();
  const own = {started: performance.now(), progress: {stage: 'starting'}};
  running = own;
  const tick = () => running === own && showProgress(own.progress, (performance.now() - own.started) / 1000);
  const clock = setInterval(tick, CLOCK_MILLISECONDS);
  tick();
  const {text} = sheet;
  const basis = pinnedResult();
  try {
    // An exercise is marked with its own settings, whatever the controls say.
    const result = await perform(action, action === 'mark' ? {...sheet, ...topic.marking} : sheet, {
      attached, pinned: basis,
      isWanted: () => running === own, onProgress: progress => { own.progress = progress; },
    });
    if (running !== own) return;
    running = null;
    finish(Object.assign(result, {basis}), text === sheet.text, view);
  } catch (error) {
    unlessStopped(error);
  } finally {
    clearInterval(clock);
  }
}

function finish(result, isCurrent, view) {
  last = result;
  if (result.action === 'mark' && isCurrent) {
    storeSheet(topic.id, sheet);
    changeSheet({passed: result.state === 'good'});
  }
  showResult(result, {...view, onOption: addOption});
  if (isCurrent) {
    showError(result.message, {scrolls: true});
  } else {
    outdateResult();
    forgetLines();
  }
}

async function showModel() {
  const shown = sheet;
  const file = (await attached)[sheet.name];
  if (shown.name !== sheet.name) return;
  byId('model').replaceChildren(element('strong', {}, sheet.name), element('p', {}, file
    ? `${count(Math.ceil(file.size / 1024))} KiB. It cannot be edited here, but the chip and the options can.`
    : 'This browser does not have the file. Drop it on the page again.'));
}

function showSheet(options) {
  const language = languageOf(sheet);
  byId('editor').hidden = sheet.text === null;
  byId('download').hidden = sheet.text === null || isExpression(sheet);
  byId('model').hidden = sheet.text !== null;
  if (sheet.text === null) showModel();
  showProgram(sheet, options);
  showChip(sheet, changeChip);
  byId('explain').hidden = true;
  byId('file-name').textContent = sheet.name;
  byId('reset').textContent = topic.start ? 'Start again' : 'Remove';
  byId('options').value = sheet.options;
  byId('against').value = sheet.against;
  byId('against').placeholder = language === 'assembly'
    ? 'an expression, such as Abs(float16[1024])' : 'the reference interpreter';
  byId('actions').querySelector('[data-action=mark]').hidden = !topic.marking;
  byId('actions').querySelector('[data-action=serve]').hidden = language !== 'config';
}

// Puts a trial's program and settings in place of the user's, and runs it.
function tryOut({sheet: wanted, action, show, cycle, debug = ''}) {
  const isKnown = [topic.start, ...topic.trials].some(trial => trial.sheet.text === sheet.text);
  if (!isKnown) toast('Your edits were replaced. Undo, in the editor, brings them back.');
  changeSheet(wanted);
  showSheet({keepsHistory: true});
  byId('commands').value = debug;
  showSide('bench');
  byId('bench').scrollTop = 0;
  act(action, {show, cycle});
}

function openTopic(id) {
  const topics = allTopics();
  cancel();
  topic = topics.find(each => each.id === id) ?? topics[0];
  sheet = storedSheet(topic.id) ?? topic.start.sheet;
  attached = attachedFiles(topic.id, sheet);
  last = null;
  history.replaceState(null, '', `#${topic.id}`);
  remember('topic', topic.id);
  byId('commands').value = '';
  showSide(topic.start ? 'guide' : 'bench');
  showTopic(topic);
  showSheet();
  // With no text to edit, the chip is what there is to change.
  setChipOpen(sheet.text === null);
  const isSmall = ['assembly', 'graph'].includes(languageOf(sheet)) || topic.group === 'Course';
  showResult(null, {show: topic.start?.show ?? (languageOf(sheet) === 'assembly' ? 'core' : 'report')});
  if (isSmall) act('run');
}

function visit(id) {
  history.pushState(null, '', `#${id}`);
  openTopic(id);
}

async function followAddress() {
  const shared = await openLink(location.hash);
  const named = allTopics().find(({id}) => new URL(`#${id}`, location.href).hash === location.hash);
  openTopic(shared ?? named?.id ?? recall('topic'));
}

async function reset() {
  if (topic.start) {
    tryOut({...topic.start, action: 'run'});
  } else if (confirm(`Remove ${topic.title} from this browser?`)) {
    storeSheet(topic.id, null);
    await storeFiles(topic.id, {});
    openTopic(null);
  }
}

function edit(text) {
  changeSheet({text});
  forgetLines();
  clearTimeout(proofreadTimer);
  proofreadTimer = setTimeout(async () => {
    const message = await proofread(sheet, await attached).catch(unlessStopped);
    if (message === undefined || sheet.text !== text || running) return;
    showError(last?.sheet.text === text ? last.message : message);
  }, PROOFREAD_MILLISECONDS);
}

function offerHelp(word) {
  const isKnown = Boolean(word) && languageOf(sheet) === 'assembly' && isInstruction(word);
  Object.assign(byId('explain'), {hidden: !isKnown, textContent: `About ${word}`, value: word});
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  tellTheme();
}

function watchTheme() {
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  const apply = () => setTheme(recall('dark') ?? prefersDark.matches);
  apply();
  prefersDark.addEventListener('change', apply);
  byId('theme').addEventListener('click', () => {
    remember('dark', document.documentElement.dataset.theme !== 'dark');
    apply();
  });
}

function watchControls() {
  onEdit(edit);
  onCursor(offerHelp);
  for (const id of ['options', 'against']) {
    byId(id).addEventListener('input', () => changeSheet({[id]: byId(id).value}));
    byId(id).addEventListener('keydown', ({key, ctrlKey, metaKey}) =>
      key === 'Enter' && !ctrlKey && !metaKey && act(id === 'against' ? 'verify' : 'run'));
  }
  addEventListener('keydown', ({key, ctrlKey, metaKey}) => key === 'Enter' && (ctrlKey || metaKey) && act('run'));
  byId('actions').addEventListener('click', ({target: {dataset: {action}}}) =>
    action && act(action, action === 'serve' ? {show: 'output'} : {}));
  byId('text').addEventListener('click', ({target: {dataset: {trial}}}) => trial && tryOut(topic.trials[trial]));
  byId('stop').addEventListener('click', () => {
    cancel();
    last = null;
    showStopped();
  });
  byId('reset').addEventListener('click', reset);
  byId('explain').addEventListener('click', () => openManual('isa', byId('explain').value));
  byId('download').addEventListener('click', () => download(sheet.name, new Blob([sheet.text])));
  addEventListener('hashchange', followAddress);
}

modules.catch(() => byId('results').replaceChildren(element('p', {class: 'empty'},
  'This browser cannot run Vinci. It needs WebAssembly with SIMD, which has been in Chrome, Edge, ' +
  'Firefox and Safari since 2023.')));
watchTheme();
watchControls();
startExchange(visit, () => sheet);
followAddress();
