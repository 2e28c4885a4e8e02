// Requests to the server. The session is kept in this origin's storage and sent as a header,
// because a cookie would also go to every other port of this host.

const SESSION = "/api/v1/session";

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(method, address, body, secret = localStorage.getItem("session")) {
  const headers = { Authorization: `Bearer ${secret ?? ""}` };
  if (body) headers["Content-Type"] = "application/json";
  const sent = { method, headers, body: body && JSON.stringify(body), credentials: "same-origin" };
  const response = await fetch(address, sent).catch(() => {
    throw new Refused("The server does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refused(error.charAt(0).toUpperCase() + error.slice(1), response.status);
}

export async function api(method, path, body) {
  const response = await request(method, `/api/v1${path}`, body);
  return response.status === 204 ? null : response.json();
}

export async function markup(address) {
  const response = await request("GET", address);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export async function signIn(secret) {
  const response = await request("POST", SESSION, null, secret.replace(/[^!-~]/g, ""));
  localStorage.setItem("session", (await response.json()).session);
}

export async function signOut() {
  await request("DELETE", SESSION).finally(() => localStorage.removeItem("session"));
}

export function author() {
  return localStorage.getItem("author") || null;
}
