// The timeline: kernels, the pipes of the chosen cores, and a thin lane for every core.

const GUTTER = 104;
const AXIS_HEIGHT = 24;
const MEAN_OPACITY = 0.4;
const canvas = byId('timeline');
const pen = canvas.getContext('2d');
let lanes = [];
let palette = {};

const plotWidth = () => Math.max(canvas.clientWidth - GUTTER, 1);
const xOf = cycle => GUTTER + plotWidth() * (cycle - view.start) / (view.end - view.start);
const cycleOf = x => view.start + (x - GUTTER) / plotWidth() * (view.end - view.start);
const colour = name => palette[name] ??= getComputedStyle(canvas).getPropertyValue(name);

function layOutLanes() {
  lanes = [];
  let y = AXIS_HEIGHT + 4;
  const add = (lane, gap) => {
    lanes.push({...lane, y});
    y += lane.height + gap;
  };
  const streams = [...new Set(kernels.map(streamOf))].sort((a, b) => a - b);
  for (const stream of streams) {
    const opensStage = data.stages.length > 1 && stream % STAGE_STREAMS === 0;
    const label = opensStage ? `stage ${stream / STAGE_STREAMS}` : `stream ${stream % STAGE_STREAMS}`;
    y += opensStage && stream > 0 ? 5 : 0;
    add({stream, label: streams.length > 1 ? label : 'kernels', height: 24}, 3);
  }
  for (const core of view.cores) {
    y += 8;
    for (const track of tracksOf(core)) {
      add({track, label: `${core} ${track.unit}`, height: 20}, 3);
    }
  }
  for (const unit of cores.size > view.cores.length ? ['cube', 'vector'] : []) {
    const tracks = [...cores.keys()].map(core => trackOf(core, unit)).filter(Boolean);
    const height = clamp(Math.floor(90 / tracks.length), 1, 12);
    y += 10;
    tracks.forEach((track, i) => add(
      {track, height, isThin: true, label: i === tracks.length >> 1 ? `every ${unit}` : ''},
      height > 2 ? 1 : 0));
  }
  return y + 2;
}

function hatching() {
  const tile = Object.assign(document.createElement('canvas'), {width: 5, height: 5});
  const tilePen = tile.getContext('2d');
  tilePen.fillStyle = colour('--stall');
  for (let i = 0; i < 5; i++) tilePen.fillRect(i, 4 - i, 1, 1);
  return pen.createPattern(tile, 'repeat');
}

function drawAxis(height) {
  const spacing = Math.max(pen.measureText(count(view.end)).width + 20, plotWidth() / 9);
  const rough = (view.end - view.start) / Math.max(plotWidth() / spacing, 1);
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step = [1, 2, 5, 10].map(n => n * power).find(size => size >= rough);
  for (let cycle = Math.ceil(view.start / step) * step; cycle < view.end; cycle += step) {
    const x = Math.round(xOf(cycle));
    pen.fillStyle = colour('--line');
    pen.fillRect(x, 4, 1, height);
    pen.fillStyle = colour('--quiet');
    if (x + pen.measureText(count(cycle)).width + 5 < canvas.clientWidth) {
      pen.fillText(count(cycle), x + 5, AXIS_HEIGHT / 2);
    }
  }
}

// The part of a stretch of time that is in view, in pixels.
function extentOf(start, end) {
  const left = Math.max(xOf(start), GUTTER);
  return {left, width: Math.min(xOf(end), canvas.clientWidth) - left};
}

function drawSpan(lane, start, end, fill, share = 1) {
  const {left, width} = extentOf(start, end);
  if (width < 0) return;
  pen.fillStyle = fill;
  pen.fillRect(left, lane.y + (1 - share) * lane.height, width > 4 ? width - 1 : Math.max(width, 0.5),
               share * lane.height);
}

// Writes the first of the labels that fits a stretch.
function drawLabel(lane, start, end, ink, labels) {
  const {left, width} = extentOf(start, end);
  const label = width > 14 && labels.find(text => pen.measureText(text).width + 8 < width);
  if (!label) return;
  if (ink === '--quiet') {
    pen.fillStyle = colour('--well');
    pen.fillRect(left + 2, lane.y + 3, pen.measureText(label).width + 5, lane.height - 6);
  }
  pen.fillStyle = colour(ink);
  pen.fillText(label, left + 4, lane.y + lane.height / 2 + 1);
}

function drawKernels(lane) {
  for (const kernel of kernels) {
    if (streamOf(kernel) !== lane.stream || kernel.end <= view.start || kernel.start >= view.end) {
      continue;
    }
    const {number, name, bound} = kernel;
    drawSpan(lane, kernel.start, kernel.end, colour(hueOf(bound)));
    if (kernel.repeated > 0) {
      pen.globalAlpha = 1 - MEAN_OPACITY;
      drawSpan(lane, kernel.end - kernel.repeated, kernel.end, colour('--card'));
      pen.globalAlpha = 1;
    }
    drawLabel(lane, kernel.start, kernel.end, kernel.repeated > 0 ? '--ink' : inkOn(bound),
              [`${number}. ${name} (${bound})`, `${number} ${bound}`, `${number}`]);
    if (kernel === view.kernel && kernels.length > 1) {
      const left = Math.max(xOf(kernel.start), GUTTER);
      pen.fillStyle = colour('--ink');
      pen.fillRect(left, lane.y + lane.height, Math.max(xOf(kernel.end) - left - 1, 3), 3);
    }
  }
}

// Each column of pixels is filled by the share of its cycles that are busy, and stalled.
function drawShares(lane, hatch) {
  const {track, isThin} = lane;
  const bottom = lane.y + lane.height;
  for (let x = GUTTER; x < canvas.clientWidth; x++) {
    const [start, end] = [cycleOf(x), Math.min(cycleOf(x + 1), view.end)];
    const {busy, stalled} = track.shares(start, end);
    if (busy > 0) {
      const height = isThin ? lane.height : busy * lane.height;
      const isMean = !track.pieceAt((start + end) / 2).state;
      pen.globalAlpha = isThin ? Math.min(busy, 1) : isMean ? MEAN_OPACITY : 1;
      pen.fillStyle = colour(hueOf(track.unit));
      pen.fillRect(x, bottom - height, 1, height);
      pen.globalAlpha = 1;
    }
    if (stalled > 0 && !isThin) {
      pen.fillStyle = hatch;
      pen.fillRect(x, bottom - (busy + stalled) * lane.height, 1, stalled * lane.height);
    }
  }
}

function drawPiece(lane, index, hatch) {
  const {track} = lane;
  const piece = track.pieces[index];
  const [start, end] = track.edges.slice(index, index + 2);
  if (piece.stalled) {
    drawSpan(lane, start, end, hatch);
    // Several waits in a row make one piece, which then names no flag.
    const [first, last] = [start, end - 1].map(cycle => describeUnit(track, cycle).words);
    drawLabel(lane, start, end, '--quiet', [...first === last ? [first] : [], stateInWords(piece.state)]);
  } else if (piece.busy > 0) {
    pen.globalAlpha = piece.state ? 1 : MEAN_OPACITY;
    drawSpan(lane, start, end, colour(hueOf(track.unit)), piece.busy);
    pen.globalAlpha = 1;
    if (!piece.state) drawLabel(lane, start, end, '--ink', [meanInWords(piece), `mean ${percent(piece.busy)}`]);
  }
}

// Divides a unit's busy time into its instructions.
function drawSteps(lane) {
  const {track} = lane;
  const steps = workBetween(track, view.start, view.end);
  if (steps.length > plotWidth() / 4) return;
  steps.forEach(({start, end, insn, isIssue}, i) => {
    const stop = Math.min(end, steps[i + 1]?.start ?? end);
    if (stop <= view.start || track.pieceAt(start).state !== 'busy') return;
    if (track.edges[track.indexAt(start) + 1] < stop) return;
    const names = [insn.text, insn.text.split(' ')[0], insn.path ?? insn.text];
    drawLabel(lane, start, stop, inkOn(track.unit), names.map(text => isIssue ? `issues ${text}` : text));
    pen.fillStyle = colour('--card');
    if (xOf(stop) - xOf(start) > 4) pen.fillRect(xOf(stop) - 1, lane.y, 1, lane.height);
  });
}

function drawTrack(lane, hatch) {
  const first = lane.track.indexAt(view.start);
  const last = lane.track.indexAt(view.end - 1);
  if (lane.isThin || last - first >= plotWidth() / 8) {
    drawShares(lane, hatch);
    return;
  }
  for (let i = first; i <= last; i++) drawPiece(lane, i, hatch);
  drawSteps(lane);
}

function drawTimeline() {
  palette = {};
  const height = layOutLanes();
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = 'middle';
  drawAxis(height);
  const hatch = hatching();
  for (const lane of lanes) {
    pen.fillStyle = colour('--well');
    pen.fillRect(GUTTER, lane.y, plotWidth(), lane.height);
    if (lane.track) drawTrack(lane, hatch);
    else drawKernels(lane);
  }
  pen.textAlign = 'right';
  pen.fillStyle = colour('--quiet');
  pen.fillText('cycle', GUTTER - 10, AXIS_HEIGHT / 2);
  for (const lane of lanes) {
    pen.fillText(lane.label, GUTTER - 10, lane.y + lane.height / 2 + 1);
    if (lane.isThin && view.cores.includes(lane.track.core)) {
      pen.fillRect(GUTTER - 6, lane.y, 4, lane.height);
    }
  }
  byId('mean-key').hidden = !lanes.some(({track}) => track?.hasMeans);
  byId('range').textContent =
    `cycles ${count(view.start)} to ${count(view.end)} (${duration(view.end - view.start)})`;
}

function placeCursor() {
  byId('cursor').hidden = view.cycle < view.start || view.cycle >= view.end;
  byId('cursor').style.left = `${xOf(view.cycle + 0.5)}px`;
}
