// Runs vinci's commands in workers, so that the page stays alive and a command can be stopped.

import {data, unpack} from './common.js';

const source = URL.createObjectURL(new Blob([data.worker], {type: 'text/javascript'}));
const compile = async packed => WebAssembly.compile(await (await unpack(packed)).arrayBuffer());

export const modules = Promise.all([compile(data.modules.vinci), compile(data.modules.gnuplot)])
  .then(([vinci, gnuplot]) => ({vinci, gnuplot}));

// What a command that was stopped is rejected with.
export class Stopped extends Error {}

export function unlessStopped(error) {
  if (!(error instanceof Stopped)) throw error;
}

// A worker, which runs its commands in the order in which they were given.
export class Shell {
  constructor() {
    this.worker = null;
    this.waiting = [];
  }

  // Gives {status, out, errors, files}. Files are blobs by name, and `wanted` names those to return.
  run(words, {files = {}, input = '', wanted = [], onProgress = () => {}} = {}) {
    return new Promise((resolve, reject) => {
      this.waiting.push({command: {words, files, input, wanted}, onProgress, resolve, reject});
      if (this.waiting.length === 1) this.startNext();
    });
  }

  async startNext() {
    const [job] = this.waiting;
    const compiled = await modules;
    if (!job || job !== this.waiting[0]) return;
    this.worker ??= new Worker(source);
    this.worker.onmessage = ({data: {progress, outcome}}) => {
      if (progress) return job.onProgress(progress);
      this.waiting.shift();
      job.resolve(outcome);
      return this.startNext();
    };
    this.worker.postMessage({...job.command, modules: compiled});
  }

  stop() {
    if (this.waiting.length === 0) return;
    if (this.worker) {
      this.worker.onmessage = null;
      this.worker.terminate();
      this.worker = null;
    }
    for (const job of this.waiting.splice(0)) job.reject(new Stopped());
  }
}

const desk = new Shell();
const answers = new Map();

// The output of a command that takes no files, such as `chips`. Each is run only once.
export function ask(...words) {
  const key = JSON.stringify(words);
  if (!answers.has(key)) answers.set(key, desk.run(words));
  return answers.get(key);
}
