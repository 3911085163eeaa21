// The page's data, and small helpers. Users' text reaches the page only as text nodes.

const TOAST_MILLISECONDS = 7000;

export const byId = id => document.getElementById(id);
export const data = JSON.parse(byId('data').textContent);
export const count = value => Math.round(value).toLocaleString('en-US');

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter(child => child !== null));
  return node;
}

// Marks the one button of a row whose `data-KEY` has this value.
export function choose(row, key, value) {
  for (const button of row.querySelectorAll(`[data-${key}]`)) {
    button.setAttribute('aria-pressed', button.dataset[key] === value);
  }
}

// On a narrow screen, either the 'guide' or the 'bench' is in view.
export function showSide(side) {
  document.body.dataset.side = side;
  choose(byId('sides'), 'side', side);
}

let toastTimer;

export function toast(text) {
  Object.assign(byId('toast'), {textContent: text, hidden: false});
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { byId('toast').hidden = true; }, TOAST_MILLISECONDS);
}

export function download(name, blob) {
  element('a', {href: URL.createObjectURL(blob), download: name}).click();
}

// Gives the bytes that were gzipped and written in base 64, and fails if they pass `limit`.
export async function unpack(text, limit = Infinity) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')).getReader();
  const pieces = [];
  let size = 0;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    size += piece.value.length;
    if (size > limit) throw new Error(`it passes the limit of ${count(limit)} bytes`);
    pieces.push(piece.value);
  }
  return new Blob(pieces);
}

export async function pack(text) {
  const stream = new Blob([text]).stream().pipeThrough(new CompressionStream('gzip'));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(''));
}
