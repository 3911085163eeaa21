// Runs the vinci program, one command for each message. Every command gets a new instance and new
// files, as a process would. assemble puts Emscripten's two loaders before this file.
/* global createVinci, createGnuplot */

const PROGRESS_MILLISECONDS = 80;

// Runs a compiled module's main function to its end.
function runProgram(create, module, {words, files = {}, input = '', hooks = {}}) {
  const bytes = new TextEncoder().encode(input);
  const out = [];
  const errors = [];
  let position = 0;
  let status = null;
  const program = {
    ...hooks,
    instantiateWasm(imports, receive) {
      const instance = new WebAssembly.Instance(module, imports);
      receive(instance);
      return instance.exports;
    },
    preRun: [() => Object.assign(program.ENV, {TERM: 'dumb', VINCI_CACHE: 'off'})],
    stdin: () => bytes[position++] ?? null,
    print: line => out.push(line),
    printErr: line => errors.push(line),
    onExit: code => { status = code; },
  };
  create(program);
  program.FS.mkdir('/work');
  program.FS.chdir('/work');
  for (const [name, contents] of Object.entries(files)) {
    program.FS.writeFile(name, contents, {canOwn: true});
  }
  program.callMain([...words]);
  return {status, out: out.join('\n'), errors: errors.join('\n'), disk: program.FS};
}

function progressReporter() {
  let latest = {stage: null, time: 0};
  return (stage, done, count) => {
    const time = performance.now();
    if (stage === latest.stage && time - latest.time < PROGRESS_MILLISECONDS) return;
    latest = {stage, time};
    postMessage({progress: {stage, done, count}});
  };
}

async function runCommand({modules, words, files, input, wanted}) {
  const contents = {};
  for (const [name, blob] of Object.entries(files)) {
    contents[name] = new Uint8Array(await blob.arrayBuffer());
  }
  const plot = script => {
    const {status, out} = runProgram(createGnuplot, modules.gnuplot,
                                     {words: ['--default-settings'], input: script});
    return status === 0 ? out : null;
  };
  const {disk, ...outcome} = runProgram(createVinci, modules.vinci, {
    words, input, files: contents, hooks: {plot, onProgress: progressReporter()},
  });
  const written = wanted.filter(name => disk.analyzePath(name).exists);
  return {...outcome, files: Object.fromEntries(written.map(
    name => [name, new Blob([disk.readFile(name)])]))};
}

addEventListener('message', async ({data}) => {
  try {
    postMessage({outcome: await runCommand(data)});
  } catch (error) {
    // The browser itself gave up, as when it has no memory or stack left for the program.
    postMessage({outcome: {status: null, out: '', errors: String(error), files: {}}});
  }
});
