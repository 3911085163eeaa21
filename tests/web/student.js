// Uses the playground as a student would, in a real browser that opens it from disk.

import assert from 'node:assert/strict';
import {execFileSync, spawnSync} from 'node:child_process';
import {copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join, resolve} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';

import puppeteer from 'puppeteer-core';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const PAGE = process.env.VINCI_PLAYGROUND ?? join(ROOT, 'out/playground.html');
export const BUILD = resolve(ROOT, process.env.VINCI_BUILD ?? 'build');
export const example = name => readFileSync(join(ROOT, 'examples', name), 'utf8');
const PATIENCE_MILLISECONDS = 120000;

// Neither browser may look up a host, so that the page is tried offline.
const BROWSERS = {
  chromium: {
    browser: 'chrome', pipe: true,
    args: ['--disable-gpu', '--disable-quic', '--disable-component-update',
           '--host-resolver-rules=MAP * ~NOTFOUND', ...process.getuid() === 0 ? ['--no-sandbox'] : []],
  },
  firefox: {
    browser: 'firefox',
    extraPrefsFirefox: {'network.dns.disabled': true, 'network.connectivity-service.enabled': false},
  },
};
export const BROWSER_NAMES = Object.keys(BROWSERS);

export class Student {
  async arrive(name) {
    const executablePath = execFileSync('which', [name], {encoding: 'utf8'}).trim();
    this.folder = mkdtempSync(join(tmpdir(), 'vinci-web-'));
    this.browser = await puppeteer.launch({
      ...BROWSERS[name], executablePath, timeout: PATIENCE_MILLISECONDS,
      protocolTimeout: PATIENCE_MILLISECONDS, defaultViewport: {width: 1440, height: 800},
    });
    this.page = await this.browser.newPage();
    this.page.setDefaultTimeout(PATIENCE_MILLISECONDS);
    // Errors, console messages, and requests for anything but the page itself.
    this.complaints = [];
    this.page.on('pageerror', error => this.complaints.push(String(error)));
    this.page.on('console', message => this.complaints.push(message.text()));
    this.page.on('request', request => {
      const url = request.url();
      if (!/^(data|blob|about):/.test(url) && url.split('#')[0] !== pathToFileURL(PAGE).href) {
        this.complaints.push(url);
      }
    });
    this.page.on('dialog', dialog => dialog.accept());
    await this.page.goto(pathToFileURL(PAGE).href);
  }

  async leave() {
    await this.browser?.close();
    rmSync(this.folder, {recursive: true});
  }

  text(selector) {
    return this.page.$$eval(selector, nodes => nodes.map(node => node.textContent).join('\n'));
  }

  async waitFor(selector, pattern) {
    await this.page.waitForFunction(
      (wanted, source) => [...document.querySelectorAll(wanted)].some(node => RegExp(source).test(node.textContent)),
      {polling: 50}, selector, pattern.source);
  }

  // Waits until nothing runs, and gives the verdict's headline.
  async verdict() {
    await this.page.waitForFunction(() => document.querySelector('#stop').hidden, {polling: 20});
    return this.text('#headline');
  }

  async press(selector) {
    await this.page.click(selector);
    return this.verdict();
  }

  act(action) {
    return this.press(`[data-action=${action}]`);
  }

  async open(id) {
    await this.page.select('#topic', id);
    await this.page.waitForFunction(() => document.title.startsWith(
      document.querySelector('#topic').selectedOptions[0].text.replace(' ✓', '')), {polling: 20});
    return this.verdict();
  }

  async reload() {
    await this.page.reload();
    await this.waitFor('#title', /./);
    return this.verdict();
  }

  program() {
    return this.page.$eval('.CodeMirror', node => node.CodeMirror.getValue());
  }

  async write(text) {
    await this.page.$eval('.CodeMirror', ({CodeMirror: editor}, typed) =>
      editor.replaceRange(typed, {line: 0, ch: 0}, {line: editor.lineCount(), ch: 0}, '+input'), text);
  }

  async fill(selector, text) {
    await this.page.$eval(selector, input => input.select());
    await this.page.type(selector, text);
  }

  // The numbers of the editor's lines that hold an element.
  linesWith(selector) {
    return this.page.$$eval(`.CodeMirror-code > :is(${selector}, :has(${selector}))`, lines =>
      lines.map(line => Number(line.querySelector('.CodeMirror-linenumber').textContent)));
  }

  async report() {
    const frame = await this.page.waitForSelector('#report iframe:not(.starting)');
    return frame.contentFrame();
  }

  async drop(name, contents) {
    await this.page.evaluate((fileName, bytes) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], fileName));
      document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
    }, name, [...Buffer.from(contents)]);
  }

  // The text of the file that a click makes the page save.
  async download(selector) {
    await this.page.evaluate(() => {
      URL.createObjectURL = blob => {
        window.saved = blob;
        return 'data:,';
      };
      HTMLAnchorElement.prototype.click = () => {};
    });
    await this.page.click(selector);
    const text = await this.page.evaluate(() => window.saved.text());
    await this.reload();
    return text;
  }

  async cycles() {
    return Number((await this.text('#figures')).match(/([\d,]+) cycles/)[1].replaceAll(',', ''));
  }

  // Runs the page's last command with the native program, which must print the same.
  async expectNative(model = null) {
    const output = await this.text('#output');
    const [, command] = output.match(/^\$ vinci (.*?)\n\n/s);
    const name = await this.text('#file-name');
    if (name.endsWith('.onnx')) copyFileSync(model ?? join(ROOT, 'examples', name), join(this.folder, name));
    else writeFileSync(join(this.folder, name), await this.program());
    rmSync(join(this.folder, 'vinci.db'), {force: true});
    const native = spawnSync('sh', ['-c', `"$0" ${command}`, join(BUILD, 'vinci')], {
      cwd: this.folder, encoding: 'utf8', env: {...process.env, VINCI_CACHE: 'off', VINCI_PROGRESS: 'off'},
    });
    const printed = [native.stdout, native.stderr].map(text => text.trimEnd()).filter(Boolean).join('\n\n');
    // The reference interpreter may use OpenBLAS natively, which rounds otherwise.
    const plain = text => text.replace(/\d\.\d\de[-+]\d\d/g, 'ERROR').replace(/, run \d+/, '');
    assert.equal(plain(output.split(/^\$ vinci .*?\n\n/ms)[1].trimEnd()), plain(printed), command);
  }
}
