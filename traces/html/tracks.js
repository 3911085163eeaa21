// What each unit did, as pieces that cover the whole run. A piece has a `state` where the report
// knows each cycle, and is otherwise a mean from means.js.

const pieceOfState = new Map(Object.entries(data.states).map(([id, state]) => [
  Number(id),
  state === 'idle' ? IDLE : {state, busy: Number(state === 'busy'), stalled: Number(state !== 'busy')},
]));

class Track {
  constructor(core, unit) {
    this.core = core;
    this.unit = unit;
    this.pieces = [];
    this.edges = [0];
    // Sums up to each edge, which give the shares of any stretch at once.
    this.sums = {busy: [0], stalled: [0]};
    this.hasMeans = false;

    const list = data.intervals.find(row => row.core === core)?.lists.find(({name}) => name === unit);
    let end = list?.start ?? 0;
    this.addMeans(end);
    for (const packed of list?.rows ?? []) {
      const piece = pieceOfState.get(packed % 32);
      end += Math.floor(packed / 32);
      if (piece.state === 'repeated') this.addMeans(end);
      else this.add(piece, end);
    }
    this.addMeans(lastCycle);
  }

  add(piece, end) {
    const cycles = end - this.edges.at(-1);
    const last = this.pieces.at(-1);
    const goesOn = piece === last || (piece.kernel && piece.kernel === last?.kernel);
    const put = (values, value) => { values[values.length - (goesOn ? 1 : 0)] = value; };
    put(this.sums.busy, this.sums.busy.at(-1) + piece.busy * cycles);
    put(this.sums.stalled, this.sums.stalled.at(-1) + piece.stalled * cycles);
    put(this.edges, end);
    put(this.pieces, piece);
    this.hasMeans ||= !piece.state;
  }

  addMeans(end) {
    while (this.edges.at(-1) < Math.min(end, lastCycle)) {
      const {piece, until} = meanAt(this.core, this.unit, this.edges.at(-1));
      this.add(piece, Math.min(until, end));
    }
  }

  indexAt(cycle) {
    return clamp(lastAtMost(this.edges, cycle), 0, this.pieces.length - 1);
  }

  pieceAt(cycle) {
    return this.pieces[this.indexAt(cycle)];
  }

  // The busy and the stalled share of a stretch of time.
  shares(start, end) {
    const sumUntil = (kind, cycle) => {
      const i = this.indexAt(cycle);
      return this.sums[kind][i] + this.pieces[i][kind] * (cycle - this.edges[i]);
    };
    const share = kind => (sumUntil(kind, end) - sumUntil(kind, start)) / (end - start);
    return {busy: share('busy'), stalled: share('stalled')};
  }
}

// Tracks are made when they are first shown.
const trackByName = new Map();

function trackOf(core, unit) {
  if (!cores.get(core)?.units[unit]) return null;
  const name = `${core} ${unit}`;
  if (!trackByName.has(name)) trackByName.set(name, new Track(core, unit));
  return trackByName.get(name);
}

const tracksOf = core => UNIT_ORDER.map(unit => trackOf(core, unit)).filter(Boolean);

function stateInWords(state) {
  const words = {queue_full: 'a queue is full', barrier: 'at a barrier', signal: 'waits for a core',
                 unit_flag: 'waits for L0C'};
  return words[state] ?? state.replace('wait_', 'waits for ');
}
