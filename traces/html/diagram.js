// Draws the AI Core's buffers, units and paths. Side 0 is the cube core and side 1 the vector core;
// in a coupled chip they are the same. moment.js shows what the parts do.

const UNIT_LABELS = {
  scalar: 'Scalar', mte1: 'MTE1', mte2: 'MTE2', mte3: 'MTE3', cube: 'Cube', vector: 'Vector',
  fixpipe: 'Fixpipe',
};

// The side and the unit that serve each path.
const PATHS = {
  'GM to L1': [0, 'mte2'], 'L1 to GM': [0, 'mte3'], 'L1 to L0A': [0, 'mte1'], 'L1 to L0B': [0, 'mte1'],
  'L0C to L1': [0, 'fixpipe'], 'L0C to GM': [0, 'fixpipe'], 'L0C to UB': [0, 'vector'],
  'UB to L1': [1, 'mte3'], 'L1 to UB': [0, 'mte1'], 'GM to UB': [1, 'mte2'], 'UB to GM': [1, 'mte3'],
};

// A frame has little height, so there the wide diagram stays for longer.
const isNarrow = matchMedia(`(max-width: ${parent === window ? 560 : 440}px)`);
const layout = () => isNarrow.matches ? UPRIGHT : ACROSS;
const isCoupled = vectorsPerCube === 0;
const coreOfSide = side => view.cores[side] ?? view.cores[0];
const hasPath = path => parseInt(chip[`path.${path.toLowerCase().replaceAll(' ', '_')}`]) > 0;
const hasFixpipe = hasPath('L0C to GM') || hasPath('L0C to L1');
const isVectorOnly = () => isCoupled && kindOf(view.cores[0]) === 'aiv';
const hueStyle = unit => `--hue: var(${hueOf(unit)}); --on-hue: var(${inkOn(unit)})`;
let drawnUnits = [];
let drawnWires = [];

function drawBox(attributes, label, aside, box) {
  const [x, y, width, height] = box;
  const middle = {x: x + width / 2, y: y + height / 2};
  return element('g', attributes, element('rect', {x, y, width, height, rx: 8}),
                 element('text', {x: middle.x, y: middle.y - 2}, label),
                 element('text', {x: middle.x, y: middle.y - 2 + layout().lineGap, class: 'small'}, aside));
}

function drawWire(unit, text) {
  const points = text.split(' ').map(point => point.split(',').map(Number));
  const [x, y] = points.pop();
  const [dx, dy] = [Math.sign(x - points.at(-1)[0]), Math.sign(y - points.at(-1)[1])];
  const [baseX, baseY] = [x - 11 * dx, y - 11 * dy];
  const head = [[x, y], [baseX - 6 * dy, baseY - 6 * dx], [baseX + 6 * dy, baseY + 6 * dx]];
  return element('g', {class: 'wire', style: hueStyle(unit)},
                 element('path', {d: `M${[...points, [baseX, baseY]].join(' L')}`}),
                 element('polygon', {points: head.join(' ')}));
}

function drawFrames() {
  const captions = isCoupled
    ? {coupled: `${isVectorOnly() ? 'Vector-only core' : 'AI Core'} ${view.cores[0]}`}
    : {cube: `Cube core ${view.cores[0]}`, vector: `Vector core ${view.cores[1]}`};
  return Object.entries(captions).flatMap(([name, caption]) => {
    const box = layout().frames[name];
    const [x, y, width, height] = box;
    return [element('rect', {class: 'frame', x, y, width, height, rx: 12}),
            element('text', {class: 'caption', ...layout().captionAt(box)}, caption)];
  });
}

// A wire without a path feeds its unit whenever that is busy.
function drawWires() {
  const {wires, feeds, coupled} = layout();
  const paths = Object.keys(PATHS)
    .filter(path => isVectorOnly() ? path === 'GM to UB' || path === 'UB to GM' : hasPath(path))
    .map(path => {
      const [side, owner] = PATHS[path];
      const unit = path === 'L0C to UB' && hasFixpipe ? 'fixpipe' : owner;
      return {path, side, unit, points: isCoupled && coupled[path] || wires[path]};
    });
  const feedsOf = (unit, side) => feeds[unit].map(points => ({path: null, side, unit, points}));
  return [...paths, ...isVectorOnly() ? [] : feedsOf('cube', 0), ...feedsOf('vector', 1)]
    .map(wire => ({...wire, node: drawWire(wire.unit, wire.points)}));
}

function hasUnit(unit, side) {
  if (side === 1) return true;
  if (isVectorOnly()) return false;
  if (unit === 'cube' || unit === 'mte1') return true;
  return unit === 'fixpipe' ? hasFixpipe : !isCoupled && (unit !== 'mte3' || hasPath('L1 to GM'));
}

function drawUnits() {
  const {cube, vector, coupled} = layout();
  return [cube, vector].flatMap((boxes, side) => Object.keys(boxes)
    .filter(unit => hasUnit(unit, side))
    .map(unit => ({unit, side, node: drawBox({style: hueStyle(unit)}, UNIT_LABELS[unit], '',
                                             isCoupled && coupled[unit] || boxes[unit])})));
}

function drawMemories() {
  const sizeOf = name => chip[`${name.toLowerCase()}.size`].replace(/\d(?=[A-Z])/, '$& ');
  return Object.entries(layout().memories)
    .filter(([name]) => !isVectorOnly() || name === 'GM' || name === 'UB')
    .map(([name, box]) => drawBox({class: 'memory'}, name, name === 'GM' ? 'L2, DRAM' : sizeOf(name), box));
}

function drawDiagram() {
  drawnWires = drawWires();
  drawnUnits = drawUnits();
  const diagram = byId('diagram');
  diagram.setAttribute('viewBox', `0 0 ${layout().size.join(' ')}`);
  diagram.classList.toggle('upright', isNarrow.matches);
  diagram.replaceChildren(...drawFrames(), element('g', {}, drawnWires.map(({node}) => node)),
                          ...drawMemories(), ...drawnUnits.map(({node}) => node));
}
