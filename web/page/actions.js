// What Run, Check, Verify, Mark and Serve do, as vinci's own commands, and what their outcome is
// called.

import {Shell, Stopped} from './process.js';
import {commandLine, filesOf, joinWords, languageOf} from './sheet.js';

const DATABASE = 'vinci.db';
const REPORT = 'report.html';
const TOO_LARGE = /no memory|out of memory|--max-tensor-bytes|--max-file-bytes|RangeError|OOM/;
const TOO_LARGE_ADVICE = 'A browser runs Vinci in 32 bits, with at most 2 GiB. Run needs far less ' +
  'than Check or Verify, since it computes no values. Otherwise take smaller sizes, or install Vinci.';

const SUCCESSES = {
  run: 'Done', check: 'No races', verify: 'The values match', mark: 'Passed', serve: 'Done',
};
const FAILURES = [
  [TOO_LARGE, 'Too large for a browser'], [/: race on /, 'A race'], [/: deadlock /, 'A deadlock'],
  [/does not match/, 'The values differ'], [/--max-cycles allows/, 'Right, but too slow'],
  [/unwritten memory/, 'A result is not written'],
];

const shell = new Shell();
export const stop = () => shell.stop();

async function wordsFor(action, sheet) {
  // Hand-written code is short, so every core's instructions can be kept for stepping.
  const trace = languageOf(sheet) === 'assembly' ? ['--trace', 'instruction'] : [];
  const command = {verify: 'verify', mark: 'verify', serve: 'llm'}[action] ?? 'run';
  const against = sheet.against.trim();
  const [, ...words] = await commandLine(command, sheet);
  return [command, ...words, ...words.includes('--trace') ? [] : trace,
          ...action === 'check' || action === 'mark' ? ['--check'] : [],
          ...command === 'verify' && against ? ['--against', against] : []];
}

function verdictOf(action, {status, errors}) {
  if (status === 0) return {state: 'good', headline: SUCCESSES[action], message: ''};
  const message = errors.split('\n').at(-1).replace(/^vinci: /, '');
  const [pattern, headline] = FAILURES.find(([test]) => test.test(message)) ??
    [null, status === 1 ? 'A check failed' : 'It cannot run'];
  return {state: 'bad', headline, message, advice: pattern === TOO_LARGE ? TOO_LARGE_ADVICE : null};
}

// The latest run of a database, unless it is the pinned one: its summary and its HTML report.
async function readRun(database, pinned) {
  const files = {[DATABASE]: database};
  const {status, out} = await shell.run(['report', '--json'], {files});
  const summary = status === 0 ? JSON.parse(out) : null;
  if (!summary || summary.run === pinned?.summary.run) return null;
  const page = await shell.run(['report', '-o', REPORT], {files, wanted: [REPORT]});
  if (page.status !== 0) return null;
  const difference = pinned && await shell.run(
    ['diff', `${pinned.summary.run}`, `${summary.run}`], {files});
  return {database, summary, report: await page.files[REPORT].text(), difference: difference?.out};
}

// Does an action on a sheet. The run is added to the pinned run's database, for `vinci diff`.
export async function perform(action, sheet, {attached: pending, pinned, isWanted, onProgress}) {
  const [words, attached] = await Promise.all([wordsFor(action, sheet), pending]);
  if (!isWanted()) throw new Stopped();
  const files = {...filesOf(sheet, attached), ...pinned && {[DATABASE]: pinned.database}};
  const transcript = [];
  const record = async line => {
    const outcome = await shell.run(line, {files, wanted: [DATABASE], onProgress});
    transcript.push(`$ vinci ${joinWords(line)}`, outcome.out, outcome.errors);
    onProgress({stage: 'writing the report'});
    const database = outcome.files[DATABASE];
    return {outcome, run: database && await readRun(database, pinned)};
  };

  const started = performance.now();
  const first = await record(words);
  const verdict = verdictOf(action, first.outcome);
  // The checker records no run when it finds a fault, but the timeline helps to understand it.
  const isUnrecorded = !first.run && first.outcome.status === 1 && words.includes('--check');
  const {run} = isUnrecorded && verdict.headline !== 'A deadlock'
    ? await record(words.filter(word => word !== '--check')) : first;
  return {
    action, sheet, attached, ...verdict, ...run,
    isStuck: verdict.headline === 'A deadlock',
    transcript: transcript.filter(Boolean).join('\n\n'),
    milliseconds: performance.now() - started,
  };
}

const proofreader = new Shell();

// What is wrong with a sheet's text, without running it; empty if nothing is.
export async function proofread(sheet, attached) {
  proofreader.stop();
  const words = {
    assembly: async () => commandLine('disasm', sheet),
    graph: async () => [...await commandLine('optimize', sheet), '-o', 'simple.onnx'],
  }[languageOf(sheet)];
  if (!words) return '';
  return verdictOf('run', await proofreader.run(await words(), {files: filesOf(sheet, attached)}))
    .message;
}
