// The result of an action: its verdict, vinci's own report in a frame, its output, and the
// comparison with a pinned run. traces/html/framed.js is the report's side of the messages.

import {byId, choose, count, download, element} from './common.js';
import {goToLine, linesOf} from './editor.js';
import {inspect, inspectResult} from './inspector.js';
import {joinWords} from './sheet.js';

const MOST_CHANGED_LINES = 8;

let result = null;
let pinned = null;
let tab = 'core';
// What each frame is told once its report has started.
const firstWords = new WeakMap();

export const pinnedResult = () => pinned;
const mainFrame = () => byId('report').querySelector('iframe');
const isDark = () => document.documentElement.dataset.theme === 'dark';
const partOf = name => name === 'core' ? 'core' : 'all';

function frame({report}, title, words) {
  const node = element('iframe', {title, sandbox: 'allow-scripts', srcdoc: report, class: 'starting'});
  firstWords.set(node, words);
  return node;
}

addEventListener('message', ({source, data}) => {
  const sender = [...document.querySelectorAll('iframe')].find(node => node.contentWindow === source);
  if (firstWords.has(sender)) {
    source.postMessage({isDark: isDark(), part: partOf(tab), ...firstWords.get(sender)}, '*');
    firstWords.delete(sender);
  } else if (sender) {
    sender.classList.remove('starting');
    if (sender === mainFrame()) inspect(data);
  }
});

export function tellTheme() {
  for (const node of document.querySelectorAll('iframe')) {
    node.contentWindow.postMessage({isDark: isDark()}, '*');
  }
}

// What was given to one run and not to the other: lines of the program, and settings.
function onlyIn({sheet}, other) {
  const parts = ({name, text, chip, set, options}) => [
    name, chip && `--chip ${chip}`, options,
    ...Object.entries(set).map(pair => joinWords(['--set', pair.join('=')])),
    ...sheet.name === other.sheet.name ? text?.split('\n') ?? [] : [],
  ].map(part => part.trim()).filter(Boolean);
  const theirs = new Set(parts(other.sheet));
  const own = parts(sheet).filter(part => !theirs.has(part));
  const more = own.length - MOST_CHANGED_LINES;
  return more > 0 ? [...own.slice(0, MOST_CHANGED_LINES), `and ${more} more`] : own;
}

function comparedSide(title, own, other) {
  const [time, otherTime] = [own, other].map(({summary}) => summary.time_us);
  return element('div', {class: 'side'},
    element('h3', {}, title, ' ', element('span', {class: 'quiet'}, figuresOf(own))),
    element('div', {class: 'length', style: `width: ${100 * time / Math.max(time, otherTime)}%`}),
    element('pre', {}, onlyIn(own, other).join('\n')),
    frame(own, `The report of ${title.toLowerCase()}`, {part: 'brief'}));
}

function speedUp() {
  const ratio = pinned.summary.time_us / result.summary.time_us;
  if (ratio === 1) return 'as fast as the pinned run';
  const [factor, word] = ratio > 1 ? [ratio, 'faster'] : [1 / ratio, 'slower'];
  return `${factor.toFixed(factor < 1.01 ? 4 : 2)}× ${word} than the pinned run`;
}

const isCompared = () => Boolean(result?.difference) && result.basis === pinned;

function comparison() {
  if (!isCompared()) {
    return [element('p', {class: 'empty'}, pinned
      ? 'A run is pinned. Change the program or the chip, and run again.'
      : 'Pin a run, change the program or the chip, and run again. The two then stand side by side.')];
  }
  return [comparedSide('The pinned run', pinned, result), comparedSide('This run', result, pinned),
          element('pre', {class: 'difference', tabindex: 0}, result.difference)];
}

export function showTab(name) {
  tab = name;
  choose(byId('tabs'), 'tab', tab);
  document.body.classList.toggle('comparing', tab === 'compare' && isCompared());
  byId('results').dataset.showing = tab;
  byId('unpin').hidden = !pinned || tab !== 'compare';
  byId('save-report').hidden = !result?.report || tab === 'compare';
  byId('report').hidden = tab !== 'core' && tab !== 'report';
  byId('output').hidden = tab !== 'output';
  byId('comparison').hidden = tab !== 'compare';
  byId('comparison').replaceChildren(...tab === 'compare' ? comparison() : []);
  mainFrame()?.contentWindow.postMessage({part: partOf(tab)}, '*');
}

function figuresOf({summary}) {
  const [time, unit] = summary.time_us < 1000 ? [summary.time_us, 'µs'] : [summary.time_us / 1000, 'ms'];
  return `${count(summary.cycles)} cycles, ${Number(time.toPrecision(3))} ${unit} on ${summary.chip}`;
}

function showVerdict(state, headline, figures = '', ...message) {
  byId('verdict').dataset.state = state;
  byId('headline').textContent = headline;
  byId('figures').textContent = figures;
  byId('message').replaceChildren(...message);
  byId('stop').hidden = state !== 'busy';
  byId('progress').hidden = state !== 'busy';
  byId('pin').hidden = state === 'busy' || !result?.report || result === pinned;
}

export function showProgress({stage, done, count: total}, seconds) {
  const figures = [total > 1 && `${count(done)} of ${count(total)}`, seconds >= 1 && `${count(seconds)} s`];
  showVerdict('busy', `${stage[0].toUpperCase()}${stage.slice(1)}…`, figures.filter(Boolean).join(' · '));
  if (total > 1) byId('progress').value = done / total;
  else byId('progress').removeAttribute('value');
}

// Where the editor shows the message at its lines, the verdict only leads to them.
function explanation({message, advice}, onOption) {
  const lines = linesOf(message);
  if (lines.length > 0) {
    return ['See ', ...lines.flatMap((line, i) => [i > 0 ? ' and ' : '', element(
      'button', {type: 'button', class: 'link', click: () => goToLine(line)}, `line ${line}`)]), '.'];
  }
  const [, dimension] = message.match(/is unbound: give --dim (\w+)=N/) ?? [];
  const option = `--dim ${dimension}=1`;
  return [advice ? `${advice} (${message})` : message, ' ', dimension ? element(
    'button', {type: 'button', class: 'link', click: () => onOption(option)}, `Add ${option}`) : ''];
}

// `next` is null where there is no result. `onOption` adds an option that a message asks for.
export function showResult(next, {show = tab, cycle = null, onOption = null} = {}) {
  result = next;
  byId('results').classList.remove('outdated');
  byId('output').textContent = result?.transcript ?? '';
  byId('report').replaceChildren(result?.report
    ? frame(result, 'The report', cycle === null ? {} : {cycle})
    : element('p', {class: 'empty'}, result
      ? 'The program did not run to its end, so there is no report.' : 'Press Run to see the report.'));
  inspectResult(result);
  showTab(show);
  if (!result) {
    showVerdict('none', 'Nothing has run yet');
    return;
  }
  const figures = result.summary ? `${result.action === 'serve' ? 'last step: ' : ''}${figuresOf(result)}` : '';
  const isAlike = isCompared() && result.state === 'good' && result.sheet.name === pinned.sheet.name;
  const compared = isAlike ? [element(
    'button', {type: 'button', class: 'link', click: () => showTab('compare')}, speedUp())] : [];
  showVerdict(result.state, result.headline, figures,
              ...result.state === 'bad' ? explanation(result, onOption) : compared);
}

export function showStopped() {
  showResult(null);
  showVerdict('none', 'Stopped');
}

// The sheet has changed since the run.
export function outdateResult() {
  byId('results').classList.toggle('outdated', result !== null);
}

function pin(chosen) {
  pinned = chosen;
  showTab(tab);
  if (!result?.report || byId('verdict').dataset.state === 'busy') return;
  showVerdict(result.state, result.headline, figuresOf(result),
              pinned ? 'Pinned. Change something, and run again.' : '');
}

byId('tabs').addEventListener('click', ({target}) => target.dataset.tab && showTab(target.dataset.tab));
byId('save-report').addEventListener('click', () =>
  download('report.html', new Blob([result.report], {type: 'text/html'})));
byId('pin').addEventListener('click', () => pin(result));
byId('unpin').addEventListener('click', () => pin(null));
