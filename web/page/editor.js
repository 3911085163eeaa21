// The editor: CodeMirror with Vinci's languages, errors at their lines, and each pipe's line.

import CodeMirror from 'codemirror/lib/codemirror.js';
import 'codemirror/addon/mode/simple.js';
import 'codemirror/addon/comment/comment.js';
import 'codemirror/addon/edit/matchbrackets.js';

import {byId, element} from './common.js';
import {languageOf} from './sheet.js';

const NUMBER = {regex: /0x[\da-f]+|\d+(?:\.\d+)?(?:e-?\d+)?/i, token: 'number'};
const STRING = {regex: /"(?:[^\\"]|\\.)*"/, token: 'string'};
const WORD = {regex: /\w+/, token: null};
const oneOf = (words, token) => ({regex: RegExp(`(?:${words.replaceAll(' ', '|')})\\b`), token});

CodeMirror.defineSimpleMode('assembly', {
  start: [
    {regex: /(?:;|#|\/\/).*/, token: 'comment'},
    {regex: /\s*\w+:/, sol: true, token: 'def'},
    {regex: /\s*\.\w+/, sol: true, token: 'meta'},
    {regex: /\s*[a-z][\w.]*/, sol: true, token: 'keyword'},
    {regex: /\w+(?==)/, token: 'attribute'},
    oneOf('scalar cube vector mte[123] fixpipe all', 'atom'), oneOf('x\\d+', 'variable-2'),
    STRING, NUMBER, WORD,
  ],
  meta: {lineComment: ';'},
});
CodeMirror.defineSimpleMode('graph', {
  start: [
    {regex: /#.*/, token: 'comment'},
    oneOf('version kernel size input output compute schedule const', 'meta'),
    oneOf('b?float\\d* u?int\\d+ bool true false null', 'atom'),
    {regex: /\w+(?=[(<])/, token: 'keyword'},
    STRING, NUMBER, WORD,
  ],
  meta: {lineComment: '#'},
});

const editor = CodeMirror(byId('editor'), {
  lineNumbers: true, lineWrapping: true, matchBrackets: true, indentUnit: 4,
  gutters: ['pipes', 'CodeMirror-linenumbers'], screenReaderLabel: 'The program',
  extraKeys: {
    'Tab': 'insertSoftTab', 'Shift-Tab': 'indentLess', 'Ctrl-/': 'toggleComment',
    'Cmd-/': 'toggleComment', 'Esc': () => byId('options').focus(),
  },
});

// The rest of a wrapped line hangs below its start.
editor.on('renderLine', (_, line, node) => {
  const hang = CodeMirror.countColumn(line.text, null, 4) + 4;
  Object.assign(node.style, {textIndent: `-${hang}ch`, paddingLeft: `calc(${hang}ch + 4px)`});
});
new ResizeObserver(() => editor.refresh()).observe(byId('editor'));

// Each kind of mark is a list of functions that take it away again.
const marks = {error: [], pipes: []};

function clear(kind) {
  for (const undo of marks[kind].splice(0)) undo();
}

function tint(kind, number, look) {
  const line = editor.addLineClass(number - 1, 'wrap', look);
  marks[kind].push(() => editor.removeLineClass(line, 'wrap', look));
}

// The lines that one of vinci's messages is about. A message about a graph names a node or an
// operator instead, and then the line is the only one that has that name.
export function linesOf(message) {
  const numbers = [...message.matchAll(/:(\d+):\d+: |\bline (\d+)\b/g)]
    .map(([, located, named]) => Number(located ?? named));
  const [, node, operator] = message.match(/(?:node '(.*?)',|unsupported operator:) (\w+)/) ?? [];
  if (numbers.length === 0 && operator) {
    const lines = editor.getValue().split('\n');
    const having = test => lines.flatMap((line, i) => test(line) ? [i + 1] : []);
    const found = [having(line => line.includes(`[${node}]`)),
                   having(line => RegExp(`\\b${operator}\\s*[(<]`).test(line))];
    numbers.push(...found.find(candidates => candidates.length === 1) ?? []);
  }
  return [...new Set(numbers)].filter(number => number >= 1 && number <= editor.lineCount());
}

export function goToLine(number) {
  editor.setCursor(number - 1, Infinity);
  editor.scrollIntoView(null, 60);
  editor.focus();
}

// Tints the message's lines, and puts it below the last. An empty message clears the error.
export function showError(message, {scrolls = false} = {}) {
  clear('error');
  const numbers = linesOf(message);
  if (numbers.length === 0) return;
  for (const number of numbers) tint('error', number, 'faulty');
  const last = Math.max(...numbers) - 1;
  const note = element('p', {class: 'fault'}, message.replace(/^\S*:\d+:\d+: |^\S+: /, ''));
  const widget = editor.addLineWidget(last, note);
  marks.error.push(() => widget.clear());
  if (!scrolls) return;
  const top = editor.heightAtLine(last, 'local', true);
  editor.scrollIntoView({left: 0, right: 0, top, bottom: top + editor.getLineHandle(last).height}, 8);
}

// `pipes` is a list of {unit, state, line}.
export function showPipes(pipes, {scrolls = false} = {}) {
  editor.operation(() => {
    clear('pipes');
    editor.clearGutter('pipes');
    const placed = pipes.filter(({line}) => line >= 1 && line <= editor.lineCount());
    for (const number of new Set(placed.map(({line}) => line))) {
      const here = placed.filter(({line}) => line === number);
      const {unit, state} = here.find(pipe => pipe.state === 'runs') ?? here[0];
      editor.setGutterMarker(number - 1, 'pipes', element(
        'span', {class: `pipe ${unit} ${state}`, title: `${unit} ${state} here`}, unit));
      if (state === 'runs') tint('pipes', number, `running-${unit}`);
    }
    const running = placed.find(({state}) => state === 'runs');
    if (running && scrolls && !editor.hasFocus()) keepInView(running.line - 1);
  });
}

// Scrolls the editor alone; CodeMirror's own way would move the whole page on a phone.
function keepInView(line) {
  const {top, clientHeight} = editor.getScrollInfo();
  const y = editor.heightAtLine(line, 'local');
  if (y < top || y > top + clientHeight - 40) editor.scrollTo(null, y - clientHeight / 2);
}

// With `keepsHistory`, Undo brings the earlier text back.
export function showProgram(sheet, {keepsHistory = false} = {}) {
  const language = languageOf(sheet);
  clear('error');
  showPipes([]);
  editor.setOption('mode', language === 'assembly' ? 'assembly' : 'graph');
  byId('editor').dataset.language = language;
  if (editor.getValue() !== (sheet.text ?? '')) editor.setValue(sheet.text ?? '');
  if (!keepsHistory) editor.clearHistory();
  editor.refresh();
}

export function onEdit(listener) {
  editor.on('changes', (_, changes) => {
    if (changes.some(({origin}) => origin !== 'setValue')) listener(editor.getValue());
  });
}

// The listener gets the first word of the cursor's line, which in assembly is the mnemonic.
export function onCursor(listener) {
  editor.on('cursorActivity', () =>
    listener(editor.getLine(editor.getCursor().line).match(/^\s*(?:\w+:\s*)?(\w+)/)?.[1]));
}
