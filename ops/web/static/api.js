// The HTTP API. The token travels in a header only, and is kept for this tab unless the user asks for more.

const KEY = "replik.token";
const UNREACHABLE = { code: "unreachable", message: "replik does not answer. Is it still running?" };

export const session = {
  get token() {
    return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  },
  open(token, { remember = false } = {}) {
    sessionStorage.setItem(KEY, token);
    if (remember) localStorage.setItem(KEY, token);
  },
  close({ wasRefused = false } = {}) {
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
    dispatchEvent(new CustomEvent("signedout", { detail: { wasRefused } }));
  },
};

class ApiError extends Error {
  constructor(reply, status) {
    super(reply.error.message);
    this.code = reply.error.code;
    this.reply = reply;
    this.isFinal = status >= 400 && status < 500 && status !== 408; // asking again would not help
  }
}

function encoded(target, fields) {
  for (const [name, value] of Object.entries(fields))
    if (value != null && value !== "") target.append(name, value);
  return target;
}

export async function send(path, { method = "GET", query = {}, form, signal } = {}) {
  const token = session.token;
  const search = encoded(new URLSearchParams(), query).toString();
  const response = await fetch(`v1/${path}${search && `?${search}`}`, {
    method: form ? "POST" : method,
    headers: { Authorization: `Bearer ${token}` },
    body: form && encoded(new FormData(), form),
    signal,
  }).catch(() => {
    throw new ApiError({ error: UNREACHABLE }, 0);
  });
  if (response.ok) return response;
  if (response.status === 401 && token && token === session.token) session.close({ wasRefused: true });
  const reply = await response.json().catch(() => null); // a proxy's error page is not JSON
  const unexplained = { error: { code: "http_error", message: `the server answered ${response.status}` } };
  throw new ApiError(reply?.error ? reply : unexplained, response.status);
}

export const ask = async (path, options) => (await send(path, options)).json();
