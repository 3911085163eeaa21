// Starts each section, with the costliest kernel selected.

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  update({theme: isDark});
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
setTheme(prefersDark.matches);
prefersDark.addEventListener('change', () => setTheme(prefersDark.matches));
byId('theme').addEventListener('click', () => setTheme(!view.theme));

showTotals();
showStages();
showAdvice();
showRoles();
showNotes();
startTimeline();
startDiagram();
startPlayer();
startKernels();

const costliestGroup = groupRows.reduce((a, b) => b.own > a.own ? b : a, groupRows[0]);
const firstKernel = kernelByNumber.get(run.kernel) ?? costliestGroup?.kernel;
update({kernel: null, cores: cores.size > 0 ? coreGroup(run.core ?? [...cores.keys()][0]) : []});
if (firstKernel) selectKernel(firstKernel);
showRange(view.start, view.end - view.start);
startPlace();
