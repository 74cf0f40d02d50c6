// Calls to the service. A 401 asks for a key, which is kept for this tab only, and tries again.

const dialog = document.querySelector("dialog");
const input = document.querySelector("#key");
const changeKey = document.querySelector("#change-key");
let asking = null;

function askForKey(reason) {
  document.querySelector("#key-note").textContent = reason;
  asking ??= new Promise((resolve) => {
    dialog.returnValue = "";
    dialog.showModal();
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("key", input.value.trim());
      input.value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
  });
  return asking;
}

changeKey.addEventListener("click", async () => {
  if (await askForKey("It is kept only in this tab.")) dispatchEvent(new Event("hashchange"));
});

export async function send(method, path, body) {
  const key = sessionStorage.getItem("key");
  changeKey.hidden = !key;
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["content-type"] = "application/json";
  const reply = await fetch(path, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new Error("The service does not answer, or it broke off the upload. Is it running?");
  });
  if (reply.status === 401 && (await askForKey(key ? "That key was refused." : "It is kept only in this tab."))) {
    return send(method, path, body);
  }
  if (reply.status === 403 && key && (await askForKey("That key may only predict. This page needs a full one."))) {
    return send(method, path, body);
  }
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).detail ?? `Status ${reply.status}`);
  return reply;
}

export const call = async (...request) => (await send(...request)).json();

export async function* pages(path) {
  for (let cursor = ""; cursor !== null; ) {
    const page = await call("GET", `${path}?limit=100&cursor=${cursor}`);
    cursor = page.next_cursor;
    yield page;
  }
}

export function multipart(file, fields) {
  const body = new FormData();
  body.append("file", file);
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return body;
}
