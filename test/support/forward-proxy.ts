import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import tls from 'node:tls';

interface ProxyOptions {
  /** `user:password`, which the proxy then demands. */
  login?: string;
  certificate?: tls.TlsOptions;
}

/** Takes CONNECT and SOCKS5 on loopback. Whatever name it is asked for, it leads to one port of this machine. */
export async function startForwardProxy(targetPort: number, { login, certificate }: ProxyOptions = {}) {
  const sockets = new Set<Socket>();
  const read = async (client: Socket): Promise<Buffer> => (await once(client, 'data'))[0];

  function join(client: Socket, asked: string, answer: string | Buffer) {
    proxy.tunnels.push(asked);
    const target = net.connect(targetPort, '127.0.0.1', () => {
      client.write(answer);
      client.pipe(target).pipe(client);
    });
    sockets.add(target.on('error', () => client.destroy()));
  }

  async function socks(client: Socket) {
    client.write(Buffer.from([5, login ? 2 : 0]));
    if (login) {
      const given = await read(client);
      const isRight = `${given.subarray(2, 2 + given[1])}:${given.subarray(3 + given[1])}` === login;
      client.write(Buffer.from([1, isRight ? 0 : 1]));
    }
    const request = await read(client);
    const asked = `${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`;
    join(client, asked, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  }

  async function serve(client: Socket) {
    const first = await read(client);
    if (proxy.answer === 'never') return;
    if (first[0] === 5) return socks(client);
    const head = first.toString();
    const status = login && !head.includes(`Basic ${Buffer.from(login).toString('base64')}\r\n`) ? 407 : proxy.answer;
    if (status === 200) join(client, head.split(' ')[1], 'HTTP/1.1 200 OK\r\n\r\n');
    else client.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`);
  }

  const accept = (client: Socket) => {
    sockets.add(client.on('error', () => {}));
    serve(client).catch(() => client.destroy());
  };
  const server = certificate ? tls.createServer(certificate, accept) : net.createServer(accept);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    server,
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The `host:port` of each tunnel that it has opened. */
    tunnels: [] as string[],
    /** What it says to a CONNECT. */
    answer: 200 as number | 'never',
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return proxy;
}
