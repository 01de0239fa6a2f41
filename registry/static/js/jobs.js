// Sending a picture to the API, and following its job to the end.

const LONGEST_PAUSE_MS = 10_000;
const SIGNED_OUT = "You are signed out. Sign in again in another tab, then try again here.";

/** `final` means that sending the same file again would end the same way. */
export class Failure extends Error {
  constructor(message, final = false, code = "") {
    super(message);
    this.final = final;
    this.code = code;
  }
}

/** Makes a function that runs the tasks given to it in order, at most `width` at a time. */
export function lanes(width) {
  const waiting = [];
  let free = width;
  return async (task) => {
    if (free > 0) free -= 1;
    else await new Promise((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      if (waiting.length) waiting.shift()();
      else free += 1;
    }
  };
}

function failure({ status, response }) {
  if (status === 401 || status === 403) return new Failure(SIGNED_OUT);
  if (status === 0) return new Failure("The file could not be sent. Check your connection.");
  const fallback = status === 413 ? "The file is too large for this server." : `The server answered with error ${status}.`;
  return new Failure(response?.detail ?? fallback, status < 500 && status !== 429, response?.code);
}

// From the cookie, since signing in again replaces the token that the page was given.
export const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";

/** Tells the registry which files a batch is to hold, and resolves to an idempotency key for each. */
export async function announce(url, files) {
  const body = JSON.stringify(files.map(({ name, size }) => [name, size]));
  const sent = await fetch(url, { method: "POST", body, headers: { "X-CSRFToken": csrfToken() } }).catch(() => null);
  const response = await sent?.json().catch(() => null);
  if (response?.keys) return response.keys;
  throw failure({ status: sent?.redirected ? 401 : (sent?.status ?? 0), response });
}

/** Resolves to the job. XMLHttpRequest, unlike fetch, reports an upload's progress. */
export function send(url, body, idempotencyKey, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", csrfToken());
    request.setRequestHeader("Idempotency-Key", idempotencyKey);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => (request.response?.id ? resolve(request.response) : reject(failure(request)));
    request.send(body);
  });
}

/** Resolves to the job as it ended. The job outlives a lost connection, so this does too. */
export async function finish(job, onProgress) {
  const path = new URL(job.url).pathname;
  let pause = 250;
  while (job.status === "queued" || job.status === "running") {
    onProgress(job);
    const response = await fetch(path, { headers: { Prefer: "wait=1" } }).catch(() => null);
    if (response?.status >= 400 && response.status < 500 && response.status !== 429) throw failure(response);
    const fresh = response?.ok && (await response.json().catch(() => null));
    if (fresh) job = fresh;
    else await new Promise((resolve) => setTimeout(resolve, (pause = Math.min(pause * 2, LONGEST_PAUSE_MS))));
  }
  return job;
}

/** Resolves to whether the registry got the request. A job that has just ended stays as it is. */
export async function cancel(job) {
  const request = { method: "DELETE", headers: { "X-CSRFToken": csrfToken() } };
  const response = await fetch(new URL(job.url).pathname, request).catch(() => null);
  return response?.status === 200 || response?.status === 409;
}
