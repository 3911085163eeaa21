// The playground from end to end, in each browser. scripts/check-web runs this.

import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync, statSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, afterEach, before, describe, it} from 'node:test';

import {BROWSER_NAMES, PAGE, ROOT, Student, example} from './student.js';

it('the page is under 10 MB', () => assert.ok(statSync(PAGE).size < 10e6));

const SCENARIOS = {
  async 'a lesson runs, and stepping moves the diagram, the lines and the buffers'(student) {
    await student.open('lesson/1');
    assert.equal(await student.press('[data-trial="0"]'), 'The values match');
    await student.expectNative();
    const report = await student.report();
    const stepTo = async cycle => {
      await report.$eval('#slider', (slider, value) => {
        slider.value = value;
        slider.dispatchEvent(new Event('input'));
      }, cycle);
      await student.waitFor('#moment', RegExp(`cycle ${cycle}$`));
    };
    const busy = () => report.$$eval('#diagram .unit.busy', units => units.map(unit => unit.textContent).join());

    await stepTo(200);
    assert.match(await busy(), /MTE2/);
    assert.equal((await student.linesWith('.pipe.mte2.runs'))[0], 8);
    assert.deepEqual(await student.linesWith('.pipe.vector.waits'), [11]);
    assert.match(await student.text('#buffers td'), /^[·\n]+$/);

    await stepTo(700);
    assert.match(await busy(), /MTE3/);
    assert.deepEqual(await student.linesWith('.pipe.runs'), [15]);
    const [a, b, sum] = (await student.text('#buffers td:nth-child(2)')).split('\n').map(Number);
    assert.ok(Math.abs(a + b - sum) < 0.01, `${a} + ${b} = ${sum}`);

    await report.click('#earlier');
    await student.waitFor('#moment', /cycle 6\d\d$/);

    await student.open('lesson/3');
    await student.press('[data-trial="1"]');
    await student.waitFor('#buffers', /UB 0.*UB 16384/);
  },

  async 'a broken flag is a race at its lines, and a lost one a deadlock'(student) {
    await student.open('lesson/1');
    const whole = await student.program();
    await student.write(whole.replace(/^.*_flag mte2.*\n/gm, ''));
    assert.equal(await student.act('check'), 'A race');
    assert.deepEqual(await student.linesWith('.faulty'), [8, 10]);
    assert.match(await student.text('.fault'), /set_flag mte2, vector/);
    await student.expectNative();

    await student.write(whole.replace(/^.*set_flag mte2.*\n/m, ''));
    assert.equal(await student.act('run'), 'A deadlock');
    await student.waitFor('#pipes', /for ever/);

    await student.write(whole.replace('vadd', 'vad'));
    await student.waitFor('.fault', /'vad' is no instruction/);
    assert.deepEqual(await student.linesWith('.faulty'), [12]);
    assert.equal(await student.press('#reset'), 'Done');
    assert.equal(await student.program(), whole);
  },

  async 'each language has its errors at their lines'(student) {
    const cases = [['the-kernel-language', 'exp(', 'exq('], ['tile-ir', 'vrelu', 'vrule'],
                   ['an-expression', 'MatMul', '\nMatMull'], ['a-language-model', '"vocab_size":', '"vocab_size"']];
    for (const [name, right, wrong] of cases) {
      await student.open(`example/${name}`);
      const text = (await student.program()).replace(right, wrong);
      await student.write(text);
      assert.equal(await student.act('run'), 'It cannot run');
      const line = text.split('\n').findIndex(each => each.includes(wrong.trim())) + 1;
      assert.deepEqual(await student.linesWith('.faulty'), [line], name);
      await student.write(text.replace(wrong, right));
    }
  },

  async 'solved exercises survive a reload, and scripts/mark agrees'(student) {
    const names = example('exercises/exercises.csv').match(/(?<=\n)\w+/g);
    for (const name of names) {
      await student.open(`exercise/${name}`);
      assert.notEqual(await student.act('mark'), 'Passed', name);
      await student.write(example(`exercises/solutions/${name}.vasm`));
      assert.equal(await student.act('mark'), 'Passed', name);
    }
    await student.reload();
    assert.equal((await student.text('#topic')).match(/✓/g).length, names.length);
    assert.equal(await student.program(), example(`exercises/solutions/${names.at(-1)}.vasm`));

    await student.page.click('#save');
    await student.fill('#student', 'A student');
    const saved = join(student.folder, 'A student.vinci');
    writeFileSync(saved, await student.download('#save-dialog .primary'));
    const marks = execFileSync(join(ROOT, 'scripts/mark'), [saved], {encoding: 'utf8'});
    assert.equal(marks.match(/^A student,\w+,pass,/gm).length, names.length, marks);

    await student.page.evaluate(() => localStorage.clear());
    await student.reload();
    await student.drop('work.vinci', readFileSync(saved));
    await student.waitFor('#topic', /Batch ✓/);
  },

  async 'a pinned run stands beside one on a changed chip, which a link carries'(student) {
    await student.open('lesson/8');
    const single = await student.cycles();
    await student.page.click('#pin');
    await student.page.click('#chip-button');
    assert.equal(await student.press('[aria-label="Double core.count"]'), 'Done');
    const double = await student.cycles();
    assert.ok(double < single);
    await student.expectNative();
    await student.page.click('[data-tab=compare]');
    assert.match(await student.text('.difference'), /core\.count +1 +2/);
    await student.page.waitForFunction(() => document.querySelectorAll('.side iframe:not(.starting)').length === 2);

    await student.page.click('#share');
    await student.page.waitForSelector('#share-dialog[open]');
    const link = await student.page.$eval('#link', input => input.value);
    await student.page.evaluate(() => localStorage.clear());
    await student.page.goto('about:blank');
    await student.page.goto(link);
    await student.waitFor('#headline', /Done/);
    assert.equal(await student.cycles(), double);
  },

  async 'ResNet-50 takes the native cycles, from a dropped file'(student) {
    await student.drop('mine.onnx', readFileSync(join(ROOT, 'examples/resnet50.onnx')));
    await student.waitFor('#title', /mine\.onnx/);
    await student.reload();
    assert.equal(await student.act('run'), 'It cannot run');
    assert.equal(await student.press('#message button'), 'Done');
    await student.expectNative(join(ROOT, 'examples/resnet50.onnx'));
    const report = await student.report();
    await report.waitForFunction(() => document.querySelector('#roofline').naturalWidth > 0);
  },

  async 'an endless run shows progress and stops, and one too large is refused'(student) {
    await student.open('lesson/4');
    await student.write('again: jump again\n');
    await student.page.click('[data-action=run]');
    await student.waitFor('#figures', /\d s/);
    assert.equal(await student.press('#stop'), 'Stopped');
    assert.equal(await student.press('#reset'), 'Done');

    // The second would wrap round to a few bytes in 32 bits.
    for (const elements of [2 ** 30, 2 ** 31 + 16]) {
      await student.write(`.input x f16[${elements}]\n.output y f16[16]\n    copy_gm_to_ubuf 0, x, length=1\n`);
      assert.equal(await student.act('check'), 'Too large for a browser');
      assert.equal(await student.act('run'), 'Done');
    }
    await student.press('#reset');
  },

  async 'bad files and links are refused'(student) {
    const cases = [['notes.txt', 'text', /none of/], ['new.vinci', '{"vinci_work": 9}', /version 9/],
                   ['odd.vinci', '{"vinci_work": 1, "sheets": {"a": 3}}', /no program/]];
    for (const [name, contents, pattern] of cases) {
      await student.drop(name, contents);
      await student.waitFor('#toast', pattern);
    }
    await student.page.evaluate(() => { location.hash = 'share=H4sIAAAA'; });
    await student.waitFor('#toast', /cut short/);
    await student.drop('<b>config.json', `\ufeff${example('course/10-model.json').replaceAll('\n', '\r\n')}`);
    await student.waitFor('#title', /<b>config/);
    assert.equal(await student.act('run'), 'Done');
  },

  async 'every button of the course prints what the native program does'(student, context) {
    await student.page.evaluate(() => localStorage.clear());
    await student.reload();
    for (const id of await student.page.$$eval('option[value^="lesson/"]', all => all.map(each => each.value))) {
      await student.open(id);
      await student.page.click('.answer > summary');
      for (const button of await student.page.$$('[data-trial]')) {
        const started = performance.now();
        await button.click();
        const verdict = await student.verdict();
        context.diagnostic(`${id}: ${verdict} in ${Math.round(performance.now() - started)} ms`);
        assert.notEqual(verdict, 'It cannot run', id);
        await student.expectNative();
      }
    }
  },

  async 'nothing overflows a phone'(student) {
    await student.open('lesson/5');
    await student.page.setViewport({width: 390, height: 800});
    for (const side of ['guide', 'bench']) {
      await student.page.click(`#sides [data-side=${side}]`);
      assert.ok(await student.page.$$eval(`html, #${side}`, all =>
        all.every(node => node.scrollWidth <= node.clientWidth)), side);
    }
  },
};

for (const name of process.env.VINCI_BROWSERS?.split(' ') ?? BROWSER_NAMES) {
  describe(name, () => {
    const student = new Student();
    before(() => student.arrive(name));
    afterEach(() => assert.deepEqual(student.complaints.splice(0), []));
    after(() => student.leave());
    for (const [title, scenario] of Object.entries(SCENARIOS)) it(title, context => scenario(student, context));
  });
}
