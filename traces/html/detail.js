// All that is known of the selected kernel.

function part(title, ...content) {
  return [element('h3', {}, title), ...content];
}

function unitsTable(detail) {
  const rows = UNIT_ORDER.map(unit => {
    const states = detail.states.filter(row => row.unit === unit && row.state !== 'idle');
    if (states.length === 0) return null;
    const busy = states.find(row => row.state === 'busy')?.share ?? 0;
    const stalls = states.filter(row => row.state !== 'busy');
    const stalled = stalls.reduce((sum, row) => sum + row.share, 0);
    const causes = stalls.map(row => `${stateInWords(row.state)} ${percent(row.share)}`);
    return element('tr', {}, cell(unit), cell(element('div', {class: 'meter'},
      element('span', {style: `width: ${100 * busy}%; background: var(${hueOf(unit)})`}),
      element('span', {style: `width: ${100 * stalled}%`, class: 'hatched'}))),
      cell(percent(busy), true),
      element('td', {class: 'wide'}, causes.filter(text => !text.endsWith(' 0%')).join(', ')));
  });
  return table(['Unit', '', '#Busy', 'Stalled'], rows, {class: 'states'});
}

// The verdict's figure is not a busy share, and a reader will compare the two.
function loadNote(detail) {
  if (!/load|port/.test(detail.evidence)) return null;
  const launch = percent(detail.launch_cycles / detail.cycles);
  return element('p', {class: 'quiet'}, 'A load, as in the verdict, leaves out the launch ' +
                                        `(${launch} of this kernel) and any wait for memory.`);
}

function pathsTable(detail, {linkBytes}) {
  const row = (name, moved, useful) => element('tr', {}, cell(name), cell(bytes(moved), true),
                                               cell(useful === null ? '' : bytes(useful), true));
  return table(['Path', '#Moved', '#Useful'], [
    detail.paths.map(path => row(`${path.source} → ${path.destination}`, path.bytes,
                                 path.useful_bytes)),
    row('L2, in whole lines', detail.l2_bytes, null), row('DRAM', detail.dram_bytes, null),
    linkBytes > 0 ? row('Sent to other chips', linkBytes, null) : null,
  ]);
}

function bufferMap(detail) {
  const hues = {L1: 'mte2', L0A: 'mte1', L0B: 'mte1', L0C: 'cube', UB: 'vector', BT: 'mte1',
                FB: 'fixpipe'};
  const rows = Object.keys(hues).map(space => {
    const buffers = detail.buffers.filter(buffer => buffer.space === space);
    if (buffers.length === 0) return null;
    const {capacity} = buffers[0];
    const pieces = buffers.map(buffer => element('span', {
      style: `left: ${100 * buffer.address / capacity}%; width: ${100 * buffer.bytes / capacity}%;` +
             `background: var(${hueOf(hues[space])})`,
      title: `${bytes(buffer.bytes)} at ${buffer.address}, from ${buffer.writer} at ${buffer.pc}`,
    }));
    const used = buffers.reduce((sum, buffer) => sum + buffer.bytes, 0);
    const label = pieces.map(piece => piece.title).join('; ');
    return element('tr', {}, cell(space),
      element('td', {class: 'wide'},
              element('div', {class: 'map', role: 'img', 'aria-label': label}, pieces)),
      cell(`${bytes(used)} of ${bytes(capacity)}`, true));
  });
  return table(['Buffer', 'Written, by address', '#Used'], rows, {class: 'buffers'});
}

function codeTable(profile) {
  const most = profile.tallies.reduce((top, tally) => Math.max(top, tally[2]), 1);
  const rows = profile.tallies.map(([times, cycles, critical], pc) => {
    const insn = instructionById.get(profile.firstListing + pc);
    const width = percent(critical / most);
    return element('tr', {class: `code ${times ? '' : 'unused'} ${critical === most ? 'hottest' : ''}`},
      cell(pc, true),
      cell(insn.line || '', true), cell(count(times), true), cell(cycles ? count(cycles) : '', true),
      element('td', {
        class: 'number',
        style: `background: linear-gradient(to left, var(--chosen) ${width}, transparent ${width})`,
      }, critical ? count(critical) : ''),
      cell([swatch(insn.unit), insn.unit]), element('td', {class: 'wide'}, insn.text));
  });
  const headings = ['#Pc', '#Line', '#Count', '#Cycles', '#Critical', 'Unit', 'Instruction'];
  return part(`Code, as it ran on ${profile.core}`, element(
    'div', {class: 'scroll', tabindex: 0}, table(headings, rows, {class: 'listing'})));
}

function wasteLines(detail) {
  const coreCount = detail.cube_cores + detail.vector_cores;
  const balance = detail.mean_core_cycles / Math.max(detail.longest_core_cycles, 1);
  const padding = Math.max(1 - detail.macs / detail.padded_macs, 0);
  const conflicts = detail.conflicts.filter(row => row.share >= 0.005)
    .map(row => `${row.cause} ${percent(row.share)}`);
  return [
    coreCount > 1 && `${plural(detail.block_dim, 'block')} on ${coreCount} cores; the mean core ` +
                     `works ${percent(balance)} as long as the busiest.`,
    detail.padded_macs > 0 && `Padding is ${percent(padding, 1)} of the cube's work.`,
    detail.bank_conflict_cycles > 0 &&
      `Bank conflicts add ${count(detail.bank_conflict_cycles)} cycles, over all cores.`,
    conflicts.length > 0 && `Conflicts in L2 and DRAM take, of its time: ${conflicts.join(', ')}.`,
  ].filter(Boolean).map(line => element('p', {}, line));
}

function standingLines(kernel) {
  const [alike, cycles, own] = kernelByNumber.get(kernel.group)?.sums ?? [];
  return [
    alike > 1 && `One of ${count(alike)} equal kernels, which together take ${duration(cycles)} ` +
                 `and have ${percent(own / allCycles, 1)} of the time.`,
    kernel.stage > 0 && `It runs on stage ${kernel.stage}. Only stage 0 has a trace of its cores ` +
                        'and of its code.',
    kernel.repeated > 0 && `Fast timing repeated ${percent(kernel.repeated / cyclesOf(kernel))} of ` +
                           'its cycles. The counts in its code are of the instructions that were executed.',
  ].filter(Boolean).map(line => element('p', {class: 'quiet'}, line));
}

function detailColumns(kernel) {
  const {detail} = kernel;
  const critical = shareBar(detail.critical_path.map(row => [row.part, row.cycles]), detail.cycles);
  const nodes = detail.nodes.map(node => element(
    'li', {}, node.name ?? '', ' ', element('span', {class: 'quiet'}, node.op ?? '')));
  return element('div', {class: 'columns'},
    element('div', {},
      part('Next step', ...adviceLines(detail)),
      nodes.length ? part('Nodes', element('ul', {}, nodes)) : null,
      detail.schedule ? part('Schedule', element('p', {}, element('code', {}, detail.schedule)))
                      : null,
      wasteLines(detail),
      detail.buffers.length ? part('Buffer map', bufferMap(detail)) : null),
    element('div', {},
      critical.bar.length ? part('Critical path', element('div', {class: 'stack'}, critical.bar),
                                 element('p', {class: 'key'}, critical.key)) : null,
      detail.states.length ? part('Units: means over the whole kernel and the cores that it launched',
                                  unitsTable(detail), loadNote(detail)) : null,
      part('Bytes', pathsTable(detail, kernel))));
}

function showDetail() {
  const {kernel} = view;
  byId('detail').hidden = !kernel;
  if (!kernel) return;
  const heading = element('div', {class: 'bar'},
    element('h2', {}, `${kernel.number}. ${kernel.name}`),
    element('output', {}, swatch(kernel.bound),
            `${kernel.bound}: ${kernel.evidence} · ${duration(cyclesOf(kernel))}`),
    element('button', {type: 'button', click: () => {
      markPlace();
      showRange(kernel.start, cyclesOf(kernel));
      canvas.focus({preventScroll: true});
      byId('timeline-section').scrollIntoView();
    }}, 'Show on the timeline'));
  const body = kernel.detail ? [detailColumns(kernel), ...kernel.profiles.flatMap(codeTable)]
                             : [element('p', {}, `Left out. vinci report ${run.id} --kernel ${kernel.number} has it.`)];
  byId('detail').replaceChildren(heading, ...standingLines(kernel), ...body);
  for (const box of byId('detail').querySelectorAll('.scroll')) {
    box.scrollTop = (box.querySelector('.hottest')?.offsetTop ?? 0) - box.clientHeight / 2;
  }
}
