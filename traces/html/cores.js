// The chip's parameters, and its cores by name.

// The parameters as text, by key.
const chip = {};
let chipSection = '';
for (const line of run.chipConfig.split('\n')) {
  chipSection = line.match(/^\[(\w+)\]/)?.[1] ?? chipSection;
  const [, key, value] = line.match(/^(\w+)\s*=\s*([^;]*)/) ?? [];
  if (key) chip[`${chipSection}.${key}`] = value.trim();
}
const vectorsPerCube = parseInt(chip['core.vector_cores']);

// A core's name is its kind, 'aic' or 'aiv', and its index.
const kindOf = core => core.slice(0, 3);
const indexOf = core => parseInt(core.slice(3));

// The busy cycles of each unit in windows of `span` cycles, for the cores that the report has.
const cores = new Map(data.windows
  .sort((a, b) => kindOf(a.core).localeCompare(kindOf(b.core)) || indexOf(a.core) - indexOf(b.core))
  .map(row => [row.core, row]));

// A core with its partner of the other kind, the cube core first.
function coreGroup(core) {
  if (vectorsPerCube === 0) return [core];
  return kindOf(core) === 'aic' ? [core, `aiv${indexOf(core) * vectorsPerCube}`]
                                : [`aic${Math.floor(indexOf(core) / vectorsPerCube)}`, core];
}

function coresInWords() {
  const withCube = parseInt(chip['core.count']);
  const vectorOnly = parseInt(chip['core.vector_only']);
  if (vectorsPerCube > 0) return `${withCube} cube and ${plural(withCube * vectorsPerCube, 'vector core')}`;
  return plural(withCube, 'core') + (vectorOnly > 0 ? ` and ${plural(vectorOnly, 'vector-only core')}` : '');
}
