const build = {"id":"c50aa2d7bf9ef9a3","entry":"assets/index-CLFa37M9.js","assets":["assets/bulk-undo-BioNaM5N.js","assets/form-draft-DhFftnZp.js","assets/imports-CqrPSaWS.js","assets/inbox-CwHKvNRX.js","assets/index-CLFa37M9.js","assets/index-DhywHbju.css","assets/inter-latin-wght-normal-B-_oQOMI.woff2","assets/layers-B15QBRk_.js","assets/libraries-BlkuTBS0.js","assets/logo-DO4K_ctx.svg","assets/preview-WDzPDvbX.js","assets/rewind-BDo5XqrX.js","assets/rolldown-runtime-BLXQ4ufn.js","assets/rules-BeXOFkqg.js","assets/states-DeByLgSv.js","assets/tokens-CY4_TCTx.js","assets/trash-CVujZWNc.js","assets/webhooks-CZ1cr3-s.js","assets/workspace-DtP1bDNx.js","assets/workspaces-D55aVkdG.js"]};

// Lets the page load without the server. It stores the page's own build and nothing else: requests for the API and
// for users' files go to the network as if it did not exist. The build puts the constant `build` before this text.

const { scope } = self.registration;
const cachePrefix = `boardlog ${scope} `;
const cacheName = cachePrefix + build.id;

/** The paths of the page's screens, as in internal/server/page. */
const screens = /^(|search|operations|inbox|tokens|workspaces|[bw]\/.*)$/;

/** How long to wait for a silent server before the stored page is shown. */
const patienceMs = 4000;

self.addEventListener("install", (event) => event.waitUntil(storeBuild()));
self.addEventListener("activate", (event) => event.waitUntil(dropOldBuilds().then(() => self.clients.claim())));

self.addEventListener("fetch", (event) => {
  const { method, mode, url } = event.request;
  if (method !== "GET" || !url.startsWith(scope)) {
    return;
  }
  const [path] = url.slice(scope.length).split(/[?#]/);
  if (mode === "navigate" && screens.test(path)) {
    event.respondWith(loadPage(event.request));
  } else if (path.startsWith("assets/")) {
    event.respondWith(loadAsset(event.request));
  }
});

/** Stores the whole build, or fails. After a failure the browser keeps the old worker, and tries again later. */
async function storeBuild() {
  const page = await fetch(scope, { cache: "no-cache" });
  // During a rolling upgrade, the page may come from a node of another build.
  if (!page.ok || !(await page.clone().text()).includes(build.entry)) {
    throw new Error("the server has another build of the page");
  }
  const cache = await caches.open(cacheName);
  await cache.addAll(build.assets);
  await cache.put(scope, page);
  await self.skipWaiting();
}

/** Keeps the previous build too, because a tab that is still open on it may load a screen later. */
async function dropOldBuilds() {
  const older = (await caches.keys()).filter((name) => name.startsWith(cachePrefix) && name !== cacheName);
  const complete = await Promise.all(older.map((name) => stored(scope, name)));
  const previous = older.findLast((_, index) => complete[index]);
  await Promise.all(older.filter((name) => name !== previous).map((name) => caches.delete(name)));
}

/** Asks the server first, so that a new build is used at once. A proxy answers 5xx for a server that is down. */
async function loadPage(request) {
  const asked = fetch(request);
  const silence = new Promise((resolve) => setTimeout(resolve, patienceMs));
  const answer = await Promise.race([asked, silence]).catch(() => undefined);
  return answer && answer.status < 500 ? answer : ((await stored(scope, cacheName)) ?? asked);
}

/** An asset's name holds a hash of its content, so a stored copy from any build is correct. */
async function loadAsset(request) {
  return (await stored(request)) ?? fetch(request);
}

function stored(request, name) {
  return caches.match(request, { cacheName: name, ignoreVary: true });
}
