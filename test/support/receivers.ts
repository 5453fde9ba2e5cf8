import { json } from 'node:stream/consumers';
import { after } from 'node:test';
import { startServer } from './chart-servers.ts';
import type { Obj } from './cluster.ts';

/** In the path of every receiver's URL, as a webhook's token is. */
export const urlSecret = 'T0kenInTheUrl';

/** A webhook on loopback, until the test or the file ends. It answers with `status`, and with none if that is 0. */
export async function startReceiver(status = 200) {
  const server = await startServer(async (request, response) => {
    const body = (await json(request)) as Obj;
    const answer = receiver.statusFor(body);
    (answer >= 200 && answer < 300 ? receiver.accepted : receiver.others).push(body);
    // Some servers quote the address in an error.
    if (answer) response.writeHead(answer).end(`${request.headers.host}${request.url}`);
  });
  after(() => server.stop());
  const receiver = {
    url: `${server.url}/hooks/${urlSecret}`,
    host: server.host,
    requests: server.requests,
    status,
    statusFor: (() => receiver.status) as (body: Obj) => number,
    accepted: [] as Obj[],
    /** The bodies that it refused or left unanswered. */
    others: [] as Obj[],
  };
  return receiver;
}

/** A posted notice as `failing a b`. */
export const summaryOf = ({ event, releases }: Obj) =>
  [event, ...releases.map(({ name }: Obj) => name).sort()].join(' ');
