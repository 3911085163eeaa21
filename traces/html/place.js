// Keeps the reader's place in the address, so that a reload or a link returns to it and Back undoes
// a jump. In a frame, the address belongs to the page around the report.

const SAVE_MILLISECONDS = 250;  // browsers limit how often the address may change
let saveTimer = null;
let lastJump = null;

function placeAsHash() {
  const place = {
    from: view.start, to: view.end, cycle: view.cycle, kernel: view.kernel?.number ?? '',
    cores: view.cores.join('-'), filter: view.filter, sort: view.sort, direction: view.direction,
    grouped: view.isGrouped,
    ...view.theme !== prefersDark.matches && {dark: view.theme},
  };
  return `#${new URLSearchParams(Object.entries(place).map(([key, value]) => [key, String(value)]))}`;
}

function savePlace() {
  clearTimeout(saveTimer);
  saveTimer = null;
  history.replaceState(null, '', placeAsHash());
}

// Call this before a jump. Jumps of one kind in a row, such as zooms, are undone together.
function markPlace(kind = null) {
  if (isFramed || (kind && kind === lastJump)) return;
  lastJump = kind;
  savePlace();
  history.pushState(null, '', placeAsHash());
}

// The address may have been edited, or made for another run.
function restorePlace() {
  const place = new URLSearchParams(location.hash.slice(1));
  const [from, to, cycle] = ['from', 'to', 'cycle'].map(key => parseInt(place.get(key)));
  if ([from, to, cycle].some(Number.isNaN)) return;
  const core = place.get('cores')?.split('-').at(-1);
  const hasColumn = COLUMNS.some(({title}) => title === place.get('sort'));
  update({
    kernel: kernelByNumber.get(Number(place.get('kernel'))) ?? view.kernel,
    cores: cores.has(core) ? coreGroup(core) : view.cores,
    filter: place.get('filter') ?? '',
    sort: hasColumn ? place.get('sort') : view.sort,
    direction: place.get('direction') === '1' ? 1 : -1,
    isGrouped: place.get('grouped') !== 'false',
  });
  showRange(from, to - from);
  update({cycle: clamp(cycle, view.start, view.end - 1)});
}

function startPlace() {
  if (isFramed) return;
  const dark = new URLSearchParams(location.hash.slice(1)).get('dark');
  if (dark) setTheme(dark === 'true');
  restorePlace();
  listen(['start', 'cycle', 'kernel', 'cores', 'filter', 'sort', 'isGrouped', 'theme'], () => {
    saveTimer ??= setTimeout(savePlace, SAVE_MILLISECONDS);
  });
  addEventListener('popstate', () => {
    lastJump = null;
    stopPlaying();
    restorePlace();
  });
  for (const link of document.querySelectorAll('nav a')) {
    link.addEventListener('click', event => {
      event.preventDefault();
      markPlace();
      document.querySelector(link.getAttribute('href')).scrollIntoView();
    });
  }
}
