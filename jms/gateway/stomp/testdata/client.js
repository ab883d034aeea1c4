// Usage: client.js PORT. Prints what an @stomp/stompjs client sees.
const { Client } = require("@stomp/stompjs");
const { EventEmitter, on } = require("node:events");
globalThis.WebSocket = require("ws");

const events = new EventEmitter();
const messages = on(events, "message");
const client = new Client({
  brokerURL: `ws://127.0.0.1:${process.argv[2]}/ws`,
  connectHeaders: { login: "ada", passcode: "sesame" },
  splitLargeFrames: true,
  maxWebSocketChunkSize: 7,
  onStompError: (frame) => events.emit("error", new Error(frame.body)),
});
const subscribe = (path, headers) => client.subscribe(path, (m) => events.emit("message", m), headers);
const receipt = (id) => new Promise((resolve) => client.watchForReceipt(id, resolve));

async function receive() {
  const [m] = (await messages.next()).value;
  console.log(m.headers["content-type"] === "image/png" ? m.binaryBody.join() : m.body, m.headers.JMSXDeliveryCount);
  return m;
}

client.onConnect = async () => {
  client.publish({ destination: "/queue/a", binaryBody: Uint8Array.of(0, 255), headers: { price: 2, "content-type": "image/png" } });
  client.publish({ destination: "/queue/a", body: "café", headers: { price: 30, receipt: "synced" } });
  await receipt("synced");
  subscribe("/queue/a", { ack: "client-individual", selector: "price > 10" });
  (await receive()).nack();
  const message = await receive();

  for (const end of ["abort", "commit"]) {
    const transaction = client.begin();
    const headers = { transaction: transaction.id, "content-type": "text/plain" };
    client.publish({ destination: "/queue/b", body: end === "abort" ? "aborted" : "committed", headers });
    message.ack({ transaction: transaction.id });
    transaction[end]();
  }

  subscribe("/queue/a", { ack: "client" });
  (await receive()).ack({ receipt: "gone" });
  await receipt("gone");
  await client.deactivate();
};
client.activate();
