// Stands between a client and a server on loopback, and misbehaves when told to.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";

/** Passes ten bytes a second. */
async function* trickle(source) {
  for await (const chunk of source) {
    for (const byte of chunk) {
      yield Buffer.of(byte);
      await setTimeout(100);
    }
  }
}

export async function startProxy(serverUrl) {
  const target = new URL(serverUrl);
  const open = new Set();
  const hold = (socket) => {
    open.add(socket);
    socket.on("error", () => socket.destroy()).on("close", () => open.delete(socket));
    return socket;
  };
  const listener = createServer((incoming, outgoing) => {
    if (proxy.down) {
      return incoming.socket.destroy();
    }
    const status = proxy.rejects(incoming);
    if (status) {
      return incoming
        .resume()
        .on("end", () => outgoing.writeHead(status, { "Content-Type": "text/html" }).end("<h1>No"));
    }
    const { method, headers, url: path } = incoming;
    const replacement = proxy.replaces.get(path);
    if (replacement) {
      return outgoing.writeHead(200, { "Content-Type": replacement.type }).end(replacement.text);
    }
    const onward = request({ host: target.hostname, port: target.port, method, headers, path }, (answer) => {
      if (proxy.losesAnswers && path.endsWith("/Submit")) {
        proxy.lostAnswers++;
        return outgoing.destroy();
      }
      const body = proxy.tricklesPolls && path.includes("/events") ? Readable.from(trickle(answer)) : answer;
      body.on("error", () => outgoing.destroy()).pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  listener.on("connection", hold).on("upgrade", (incoming, socket) => {
    if (proxy.down || proxy.blocksSockets) {
      return proxy.down ? socket.destroy() : socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    }
    const onward = hold(connect(target.port, target.hostname));
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`GET ${incoming.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    socket.on("close", () => onward.destroy()).pipe(onward);
    onward.on("close", () => socket.destroy()).on("data", (data) => proxy.swallowsFrames || socket.write(data));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: `http://127.0.0.1:${listener.address().port}${target.pathname.replace(/\/$/, "")}`,
    down: false,
    /** Returns the status with which the proxy itself answers a request, if it does. */
    rejects: () => 0,
    /** The paths that the proxy itself answers, each with a `type` and a `text`. */
    replaces: new Map(),
    blocksSockets: false,
    swallowsFrames: false,
    tricklesPolls: false,
    losesAnswers: false,
    lostAnswers: 0,
    cut() {
      for (const socket of open) {
        socket.destroy();
      }
    },
    close() {
      listener.close();
      proxy.cut();
    },
  };
  return proxy;
}
