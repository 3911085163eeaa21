// The report inside another page's frame, as in the playground. It tells that page which cycle it
// shows, and takes from it the theme, a cycle, and the part to show: 'core', 'brief' or 'all'.

function tellMoment() {
  const kernel = kernelsAt(view.cycle)[0];
  parent.postMessage({cycle: view.cycle, cores: view.cores, kernel: kernel?.number,
                      buffers: kernel?.detail?.buffers ?? []}, '*');
}

function obey({source, data: {isDark, part, cycle}}) {
  if (source !== parent) return;
  if (isDark !== undefined) setTheme(isDark);
  if (part !== undefined) document.documentElement.dataset.part = part;
  if (cycle !== undefined) update({cycle: clamp(cycle, view.start, view.end - 1)});
  update({start: view.start, cycle: view.cycle});
}

if (isFramed) {
  addEventListener('message', obey);
  listen(['cycle', 'cores'], tellMoment);
  tellMoment();
}
