// Moves about the timeline with the pointer, the keys and the buttons.

const NARROWEST_VIEW = 16;  // cycles

function showRange(start, span) {
  span = clamp(Math.round(span), Math.min(NARROWEST_VIEW, lastCycle), lastCycle);
  start = clamp(Math.round(start), 0, lastCycle - span);
  update({start, end: start + span, cycle: clamp(view.cycle, start, start + span - 1)});
}

function zoom(factor, centre = view.cycle) {
  markPlace('zoom');
  const span = view.end - view.start;
  factor = Math.max(factor, NARROWEST_VIEW / span);
  showRange(centre - (centre - view.start) * factor, span * factor);
}

function zoomTo(start, span) {
  markPlace();
  showRange(start, span);
}

function pan(share) {
  showRange(view.start + share * (view.end - view.start), view.end - view.start);
}

function targetOf(event) {
  const lane = lanes.find(({y, height}) => event.offsetY >= y && event.offsetY <= y + height);
  const cycle = clamp(Math.floor(cycleOf(event.offsetX)), view.start, view.end - 1);
  return {lane, cycle, kernel: kernelsAt(cycle).find(kernel => streamOf(kernel) === lane?.stream)};
}

function showTip(event) {
  const {lane, cycle, kernel} = targetOf(event);
  const tip = byId('tip');
  tip.hidden = event.offsetX < GUTTER || !(kernel || lane?.track);
  if (tip.hidden) return;
  if (kernel) {
    tip.textContent = `${kernel.number}. ${kernel.name}\n` +
                      `${duration(cyclesOf(kernel))}, ${kernel.bound}: ${kernel.evidence}`;
  } else {
    const {track} = lane;
    const {words, instruction} = describeUnit(track, cycle);
    tip.textContent = `${track.core} ${track.unit}, cycle ${count(cycle)}: ${words}\n${instruction}`;
  }
  tip.style.left = '0';
  tip.style.left = `${Math.min(event.offsetX + 12, canvas.clientWidth - tip.offsetWidth - 1)}px`;
  tip.style.top = `${event.offsetY + 16}px`;
}

function clickTimeline(event) {
  const {lane, cycle, kernel} = targetOf(event);
  if (kernel || lane?.isThin) markPlace();
  update({cycle});
  if (kernel) update({kernel});
  if (lane?.isThin) update({cores: coreGroup(lane.track.core)});
}

function watchPointer() {
  let grip = null;
  canvas.addEventListener('pointerdown', event => {
    grip = {x: event.clientX, start: view.start, hasMoved: false};
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener('pointermove', event => {
    if (!grip) return showTip(event);
    grip.hasMoved ||= Math.abs(event.clientX - grip.x) > 3;
    const span = view.end - view.start;
    if (grip.hasMoved) showRange(grip.start - (event.clientX - grip.x) / plotWidth() * span, span);
  });
  canvas.addEventListener('pointerup', event => {
    if (grip && !grip.hasMoved) clickTimeline(event);
    grip = null;
  });
  canvas.addEventListener('pointercancel', () => { grip = null; });
  canvas.addEventListener('pointerleave', () => { byId('tip').hidden = true; });
  canvas.addEventListener('dblclick', event => {
    const {kernel, cycle} = targetOf(event);
    if (kernel) zoomTo(kernel.start, cyclesOf(kernel));
    else zoom(0.25, cycle);
  });
  // A plain wheel always scrolls the page. A pinch on a touchpad arrives with Ctrl.
  canvas.addEventListener('wheel', event => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(2 ** clamp(event.deltaY / 150, -1, 1), cycleOf(event.offsetX));
  }, {passive: false});
}

function startTimeline() {
  const actions = {
    '+': () => zoom(0.5), '=': () => zoom(0.5), '-': () => zoom(2), '0': () => zoomTo(0, lastCycle),
    ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2),
  };
  canvas.addEventListener('keydown', event => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  byId('zoom-in').addEventListener('click', actions['+']);
  byId('zoom-out').addEventListener('click', actions['-']);
  byId('zoom-all').addEventListener('click', actions['0']);
  watchPointer();

  const chooser = byId('core');
  chooser.append(...[...cores.keys()].map(core => element('option', {}, core)));
  chooser.parentElement.hidden = cores.size < 2;
  chooser.addEventListener('change', () => {
    markPlace();
    update({cores: coreGroup(chooser.value)});
  });
  listen(['cores'], () => {
    if (!view.cores.includes(chooser.value)) chooser.value = view.cores[0] ?? '';
  });
  listen(['start', 'cores', 'kernel', 'theme'], drawTimeline);
  listen(['start', 'cycle'], placeCursor);
  addEventListener('resize', () => update({start: view.start}));
}
