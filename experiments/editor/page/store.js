// What the page knows, and its talk with the server, which keeps the sketch and its history.

export const store = {
  state: null, // the server's last answer
  sketch: null, // ahead of the server's while edits are on their way
  chosen: null, // { camera: id } or { wall: index }
  tool: "select",
  error: "",
  frames: null, // a replay
  frame: 0,
};

const listeners = [];
let queue = Promise.resolve();
let waiting = null; // an edit not yet sent, which later ones of its gesture may replace
let unanswered = 0;
let isAhead = false; // an edit never reached the server

export const onChange = (listener) => listeners.push(listener);

export function changed(fields = {}) {
  Object.assign(store, fields);
  if (store.state) listeners.forEach((listener) => listener());
}

export async function request(path, body) {
  const post = { method: "POST", headers: { "X-Camnet": "1" } };
  const options = body && { ...post, body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("camnet edit has stopped. Start it again, and open the address that it prints.");
  });
  const answer = await response.json().catch(() => ({ error: "camnet failed; see its terminal" }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

/** Requests go one at a time, in order. Each is answered with the whole state. */
export function send(path, body) {
  unanswered += 1;
  const answered = queue
    .then(() => request(path, typeof body === "function" ? body() : body))
    .finally(() => (unanswered -= 1))
    .then((state) => {
      isAhead = false;
      changed({ state, error: "", ...(unanswered ? {} : { sketch: structuredClone(state.sketch) }) });
    });
  queue = answered.catch(() => {});
  return answered;
}

export const report = (error) => changed({ error: error.message });
export const act = (path, body = {}) => send(path, body).catch(report);

/** Change the sketch. Edits with the same gesture are undone together. */
export function edit(change, gesture = newGesture()) {
  change(store.sketch);
  const sketch = structuredClone(store.sketch);
  if (waiting?.gesture === gesture) {
    waiting.sketch = sketch;
  } else {
    const mine = (waiting = { sketch, gesture });
    act("edit", () => {
      if (waiting === mine) waiting = null;
      return mine;
    });
  }
  isAhead = true;
  changed({ frames: null });
}

export const newGesture = () => String(Math.random());
export const isSettled = () => !isAhead;
export const chosenCamera = () => store.sketch.cameras.find(({ id }) => id === store.chosen?.camera);
export const chosenWall = () => store.sketch.walls[store.chosen?.wall];
export const hasProblem = (place) =>
  Object.keys(store.state.problems).some((key) => `${key}.`.startsWith(`${place}.`));
