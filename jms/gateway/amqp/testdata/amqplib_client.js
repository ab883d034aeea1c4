// Usage: node amqplib_client.js URL work | topics | rpc | direct
//
// Prints what it sees, in the same words as pika_client.py.
const { EventEmitter, on } = require('node:events');
const amqp = require('amqplib');

const [url, scenario] = process.argv.slice(2);
const name = `amqplib-${scenario}`;
const connections = [];

async function connect() {
  const connection = await amqp.connect(url);
  connections.push(connection);
  return connection.createConfirmChannel();
}

function publish(channel, exchange, key, body, options) {
  channel.publish(exchange, key, Buffer.from(body), options);
  return channel.waitForConfirms();
}

// Returns a function that waits for the next delivery.
async function consume(channel, queue, options) {
  const emitter = new EventEmitter();
  const deliveries = on(emitter, 'delivery');
  await channel.consume(queue, (m) => emitter.emit('delivery', m), options);
  return async () => (await deliveries.next()).value[0];
}

function show(worker, m) {
  console.log(`${worker} has ${m.content}${m.fields.redelivered ? ' again' : ''}`);
}

async function work(channel) {
  await channel.assertQueue(name);
  for (let i = 0; i < 4; i++) await publish(channel, '', name, `task ${i}`, { persistent: true });

  const quitter = await connect();
  await quitter.prefetch(1);
  show('quitter', await (await consume(quitter, name))());
  const state = await channel.checkQueue(name);
  console.log(`${state.messageCount} ready for ${state.consumerCount}`);

  const worker = await connect();
  await worker.prefetch(2);
  const next = await consume(worker, name);
  async function take(count) {
    let m;
    while (count-- > 0) show('worker', (m = await next()));
    return m;
  }
  worker.nack(await take(2), true);
  worker.ack(await take(2), true);
  worker.ack(await take(1));
  await quitter.close();
  worker.ack(await take(1));
  await worker.close();
  console.log(`${(await channel.deleteQueue(name)).messageCount} left`);
}

async function topics(channel) {
  await channel.assertExchange(name, 'topic');
  const queues = new Map();
  for (const pattern of ['*.eu.*', 'oil.#', '#.up']) {
    queues.set(pattern, (await channel.assertQueue('', { exclusive: true })).queue);
    await channel.bindQueue(queues.get(pattern), name, pattern);
  }
  channel.on('return', (m) => console.log(`${m.fields.routingKey} is returned with ${m.fields.replyCode}`));
  for (const key of ['oil.eu.up', 'oil', 'tea.eu.down', 'tea.us.down', 'up']) {
    await publish(channel, name, key, '', { mandatory: true });
  }
  for (const [pattern, queue] of queues) {
    const keys = [];
    for (let m; (m = await channel.get(queue, { noAck: true })); ) keys.push(m.fields.routingKey);
    console.log(pattern, 'has', ...keys);
  }
}

async function call(channel, replyTo) {
  const server = await connect();
  await server.assertQueue(name, { autoDelete: true });
  const nextRequest = await consume(server, name);
  const nextReply = await consume(channel, replyTo, { noAck: true });
  for (const word of ['tea', 'oil']) {
    await publish(channel, '', name, word, { replyTo, correlationId: `for ${word}` });
    const request = await nextRequest();
    const { replyTo: to, correlationId } = request.properties;
    await publish(server, '', to, String(request.content).toUpperCase(), { correlationId });
    server.ack(request);
    const reply = await nextReply();
    console.log(`${reply.content} ${reply.properties.correlationId}`);
  }
}

const scenarios = {
  work,
  topics,
  rpc: async (channel) => call(channel, (await channel.assertQueue('', { exclusive: true })).queue),
  direct: (channel) => call(channel, 'amq.rabbitmq.reply-to'),
};

(async () => {
  await scenarios[scenario](await connect());
  for (const connection of connections) await connection.close();
})();
