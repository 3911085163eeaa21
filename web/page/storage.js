// What survives a reload. Sheets and choices are in localStorage, which writes at once, with a key
// each so that two tabs keep each other's work. Dropped files are too large for it, and go to
// IndexedDB.

import {toast} from './common.js';
import {readSheet} from './sheet.js';

const PREFIX = 'vinci/1/';
const SHEET = 'sheet/';
// What the browser refused to store, so that it lasts at least while the page is open.
const unsaved = new Map();
const unsavedFiles = new Map();

function warn() {
  toast('This browser will not keep your work. Press Save before you close the page.');
}

export function recall(key) {
  try {
    return unsaved.has(key) ? unsaved.get(key) : JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

// A null value is forgotten.
export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    unsaved.delete(key);
  } catch {
    if (unsaved.size === 0) warn();
    unsaved.set(key, value);
  }
}

function allKeys() {
  try {
    const own = Object.keys(localStorage).filter(key => key.startsWith(PREFIX));
    return [...own.map(key => key.slice(PREFIX.length)), ...unsaved.keys()];
  } catch {
    return [...unsaved.keys()];
  }
}

export function storedSheet(id) {
  try {
    return readSheet(recall(SHEET + id));
  } catch {
    return null;
  }
}

export const storeSheet = (id, sheet) => remember(SHEET + id, sheet);

// By the id of their topic.
export function storedSheets() {
  const ids = allKeys().filter(key => key.startsWith(SHEET)).map(key => key.slice(SHEET.length));
  return Object.fromEntries(ids.sort().map(id => [id, storedSheet(id)]).filter(([, sheet]) => sheet));
}

function inFileStore(mode, use) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(PREFIX, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore('files');
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction('files', mode);
      const request = use(transaction.objectStore('files'));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

// `files` are blobs by name.
export async function storeFiles(id, files) {
  try {
    await inFileStore('readwrite', store => store.put(files, id));
    unsavedFiles.delete(id);
  } catch {
    unsavedFiles.set(id, files);
    toast('This browser will not keep the file, so drop it again after a reload.');
  }
}

export async function storedFiles(id) {
  return unsavedFiles.get(id) ??
    await inFileStore('readonly', store => store.get(id)).catch(() => null) ?? {};
}
