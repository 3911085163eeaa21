// The text beside the code: the list of topics, a topic's own text, and the reference pages. The
// HTML here was made from the manual when the page was built.

import {byId, data, element, showSide} from './common.js';
import {recall, remember, storedSheet, storedSheets} from './storage.js';

export const OWN = 'file/';

// The built-in topics, and then one for each of the user's own files.
export function allTopics() {
  const own = Object.keys(storedSheets()).filter(id => id.startsWith(OWN)).map(id => ({
    id, group: 'Your files', title: id.slice(OWN.length), trials: [],
    html: '<p>This file stays in your browser. Choose a chip, and press <strong>Run</strong>.</p>',
  }));
  return [...data.topics, ...own];
}

const labelOf = ({id, title}) => `${title}${storedSheet(id)?.passed ? ' ✓' : ''}`;

export function listTopics(current) {
  const topics = allTopics();
  const groups = [...new Set(topics.map(topic => topic.group))];
  byId('topic').replaceChildren(...groups.map(group => element(
    'optgroup', {label: group}, topics.filter(topic => topic.group === group).map(
      topic => element('option', {value: topic.id}, labelOf(topic))))));
  byId('topic').value = current.id;
  byId('previous').disabled = current.id === topics[0].id;
  byId('next').disabled = current.id === topics.at(-1).id;
  byId('title').textContent = labelOf(current);
}

let readingPlace = 0;  // how far the topic was scrolled when a reference page opened

function closeManual() {
  byId('manual').hidden = true;
  byId('reading').hidden = false;
  byId('guide').scrollTop = readingPlace;
}

export function showTopic(topic) {
  readingPlace = 0;
  closeManual();
  listTopics(topic);
  document.title = `${topic.title}: Vinci playground`;
  byId('group').textContent = topic.group;
  byId('text').innerHTML = topic.html;
  const related = data.topics.filter(({id}) => topic.related?.includes(id));
  const heading = related.length === 0 ? [] : [element(
    'span', {class: 'eyebrow'}, topic.marking ? 'Builds on' : 'Practise')];
  byId('related').replaceChildren(...heading, ...related.map(
    each => element('a', {href: `#${each.id}`}, labelOf(each))));
}

const slugOf = text => text.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-');

// An instruction's heading lists every mnemonic that shares its operands.
export const isInstruction = word =>
  RegExp(`<h3>.*<code>${word}</code>`).test(data.reference.isa.html);

// `anchor` is a heading's slug, or a mnemonic. An empty `name` stays on the same page.
export function openManual(name, anchor = '') {
  if (byId('manual').hidden) readingPlace = byId('guide').scrollTop;
  if (name) {
    byId('manual-text').innerHTML = data.reference[name].html;
    byId('manual-text').prepend(element('h1', {}, data.reference[name].title));
  }
  byId('reading').hidden = true;
  byId('manual').hidden = false;
  setGuideHidden(false);
  showSide('guide');
  const heading = [...byId('manual-text').querySelectorAll('h2, h3')].find(node =>
    slugOf(node.textContent) === anchor || node.textContent.split(' ').includes(anchor));
  byId('guide').scrollTop = 0;
  heading?.scrollIntoView();
}

function setGuideHidden(isHidden) {
  document.body.classList.toggle('without-guide', isHidden);
  byId('hide-guide').setAttribute('aria-pressed', isHidden);
  byId('hide-guide').textContent = isHidden ? 'Show the text' : 'Hide the text';
}

function stepTopic(step) {
  location.hash = byId('topic').options[byId('topic').selectedIndex + step].value;
}

byId('pages').append(...Object.entries(data.reference).map(
  ([name, {title}]) => element('a', {'href': '#', 'data-page': name}, title)));
byId('guide').addEventListener('click', event => {
  const link = event.target.closest('[data-page]');
  if (!link) return;
  event.preventDefault();
  openManual(link.dataset.page, link.dataset.anchor);
});
byId('guide').addEventListener('click', ({target}) => {
  const picture = target.closest('figure button')?.firstElementChild;
  if (!picture) return;
  byId('picture').replaceChildren(picture.cloneNode());
  byId('picture').showModal();
});
byId('picture').addEventListener('click', () => byId('picture').close());
byId('back').addEventListener('click', closeManual);
byId('topic').addEventListener('change', () => stepTopic(0));
byId('previous').addEventListener('click', () => stepTopic(-1));
byId('next').addEventListener('click', () => stepTopic(1));
byId('hide-guide').addEventListener('click', () =>
  setGuideHidden(!document.body.classList.contains('without-guide')));
byId('sides').addEventListener('click', ({target}) => target.matches('button') && showSide(target.dataset.side));
byId('welcome').hidden = recall('welcomed') === true;
byId('dismiss').addEventListener('click', () => {
  byId('welcome').hidden = true;
  remember('welcomed', true);
});
