// Moves the chosen cycle: with the slider, from change to change, or by playing.

const PLAY_SECONDS = 12;  // to cross the timeline's range
const TRAIL_SECONDS = 0.7;  // for which a flag stays listed once it is taken

// Goes to the nearest cycle in which a unit, an instruction or a flag changes. The timeline follows.
function stepToChange(direction) {
  stopPlaying();
  const lists = [...chosenTracks().map(track => track.edges),
                 ...view.cores.flatMap(stretchesOf).map(stretch => stretch.changes)];
  let best = direction > 0 ? lastCycle - 1 : 0;
  for (const cycles of lists) {
    const next = direction > 0 ? cycles[lastAtMost(cycles, view.cycle) + 1]
                               : cycles[lastAtMost(cycles, view.cycle - 1)];
    if (next !== undefined && (next - best) * direction < 0) best = next;
  }
  const span = view.end - view.start;
  if (best < view.start || best >= view.end) showRange(best - span / 2, span);
  update({cycle: best});
}

let playing = null;  // the next animation frame

function stopPlaying() {
  if (playing === null) return;
  cancelAnimationFrame(playing);
  playing = null;
  byId('play').textContent = 'Play';
  update({trail: 0});
}

function play() {
  if (view.cycle >= view.end - 1) update({cycle: view.start});
  const from = view.cycle;
  let lastTime = null;
  let fraction = 0;
  const advance = time => {
    const perSecond = (view.end - view.start) / PLAY_SECONDS;
    fraction += (time - (lastTime ?? time)) / 1000 * perSecond;
    lastTime = time;
    const cycle = Math.min(view.cycle + Math.floor(fraction), view.end - 1);
    fraction %= 1;
    // The trail covers at least this frame, however slow it was.
    const trail = Math.max(Math.min(Math.ceil(TRAIL_SECONDS * perSecond), cycle - from), cycle - view.cycle);
    const hasEnded = view.cycle >= view.end - 1;
    update({cycle, trail});
    if (hasEnded) stopPlaying();
    else playing = requestAnimationFrame(advance);
  };
  playing = requestAnimationFrame(advance);
  byId('play').textContent = 'Pause';
}

function startPlayer() {
  byId('slider').addEventListener('input', event => update({cycle: Number(event.target.value)}));
  byId('play').addEventListener('click', () => playing === null ? play() : stopPlaying());
  byId('earlier').addEventListener('click', () => stepToChange(-1));
  byId('later').addEventListener('click', () => stepToChange(1));
}
