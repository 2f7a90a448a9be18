// The page's state, and its requests to the server, which keeps the draft and its history.

const RETRY_MS = 500;
export const LISTS = { wall: "walls", obstacle: "obstacles", zone: "zones", line: "lines", route: "routes" };

export const store = {
  state: null, // the server's last answer
  draft: null, // ahead of the server's while edits are on their way
  chosen: null, // { camera: id }, or an index under one of the keys of LISTS
  tool: "select",
  error: "", // shown until the user's next action
  isOffline: false,
  frames: null, // a replay
  frame: 0,
};

const listeners = [];
let queue = Promise.resolve();
let waiting = null; // the last request, if it is an unsent edit: the same gesture may extend it
let unanswered = 0;
let unansweredEdits = 0;

export const onChange = (listener) => listeners.push(listener);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function changed(fields = {}) {
  Object.assign(store, fields);
  if (store.state) listeners.forEach((listener) => listener());
}

/** One request. Its error has `isOffline` if this page's own server did not answer. */
export async function request(path, body) {
  const post = body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  // No Referer is sent. Under the policy no-referrer, a browser may also blank the Origin.
  const options = { referrer: "", referrerPolicy: "same-origin", ...post };
  const response = await fetch(`api/${path}`, options).catch(() => null);
  const isOffline = !response || response.status === 403;
  if (isOffline !== store.isOffline) changed({ isOffline });
  if (isOffline) throw Object.assign(new Error("camnet edit did not answer."), { isOffline });
  const answer = await response.json().catch(() => ({ error: "camnet failed. Its terminal says why." }));
  if (answer.error) throw Object.assign(new Error(answer.error), { topic: answer.topic });
  return answer;
}

/** Take the server's draft. If a list grew or shrank, what was chosen in it is found again. */
function adopt(draft) {
  const kind = chosenKind(), list = LISTS[kind];
  if (list && draft[list].length !== store.draft[list].length) {
    const index = draft[list].findIndex((item) => isSame(item, chosenItem()));
    store.chosen = index < 0 ? null : { [kind]: index };
  }
  store.draft = draft;
}

/** Run `ask` after all earlier requests, and show the state that it gives. */
function enqueue(ask) {
  unanswered += 1;
  waiting = null;
  const answered = queue.then(ask).finally(() => (unanswered -= 1)).then((state) => {
    if (!unanswered) adopt(structuredClone(state.draft));
    changed({ state });
  });
  queue = answered.catch(() => {});
  return answered;
}

export const send = (path, body) => enqueue(() => request(path, body));
export const report = (error) => changed({ error: error.message });

/** A request that the user asked for. */
export function act(path, body = {}) {
  store.error = "";
  return send(path, body).catch(report);
}

/** Send an edit until it arrives. If the server refuses it, say so and show the server's draft. */
async function deliver(change) {
  if (waiting === change) waiting = null;
  for (let refused = false; ; ) {
    try {
      const state = await (refused ? request("state") : request("edit", change));
      unansweredEdits -= 1;
      return state;
    } catch (error) {
      if (error.isOffline || refused) await pause(RETRY_MS);
      if (!error.isOffline) [refused, store.error] = [true, `That edit was not made. ${error.message}`];
    }
  }
}

/**
 * Change the draft. Edits with the same gesture are undone together. The server gets the draft
 * before and after, and applies only the difference, so it keeps what this page has not yet seen.
 */
export function edit(change, gesture = newGesture()) {
  const before = structuredClone(store.draft);
  change(store.draft);
  const after = structuredClone(store.draft);
  if (waiting?.gesture === gesture) {
    waiting.after = after;
  } else {
    const mine = { before, after, gesture };
    unansweredEdits += 1;
    enqueue(() => deliver(mine));
    waiting = mine;
  }
  changed({ frames: null, error: "" });
}

export const newGesture = () => String(Math.random());
export const isSettled = () => unansweredEdits === 0;
export const isIdle = () => unanswered === 0;
export const chosenCamera = () => store.draft.cameras.find(({ id }) => id === store.chosen?.camera);
export const chosenKind = () => Object.keys(store.chosen ?? {})[0];
export const chosenItem = () => store.draft[LISTS[chosenKind()]]?.[store.chosen[chosenKind()]];
/** The corners of the chosen wall, obstacle, zone or line, unless they are text that is being typed. */
export const chosenLine = () => [chosenItem(), chosenItem()?.polygon, chosenItem()?.points].find(Array.isArray);
export const chosenWall = () => store.draft.walls[store.chosen?.wall];
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const hasProblem = (place) =>
  Object.keys(store.state.problems).some((key) => `${key}.`.startsWith(`${place}.`));
