import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Receiver } from '../alerts/receivers.ts';
import type { ListenAddress } from '../hosts/process/endpoints.ts';
import { deploymentName } from '../settings/settings.ts';

export interface AlertOptions {
  listen?: ListenAddress;
  logFormat: 'text' | 'json';
  notify?: string[];
  eventsAddr?: string;
  name?: string;
}

export function addMonitoringOptions(command: Command): void {
  command
    .option('--listen <host:port>', 'serve /healthz, /readyz and /metrics at this address', listenAddress)
    .addOption(new Option('--log-format <format>', 'how to write the log').choices(['text', 'json']).default('text'));
}

/** These have no parser, since commander quotes a value that it refuses. */
export function addReceiverOptions(command: Command): void {
  command
    .option('--notify <url...>', 'a URL or the ARN of an SNS topic to send notices to, besides those in $HELMQ_NOTIFY')
    .option('--events-addr <url>', "Flux's notification-controller, to send it the events of HelmReleases")
    .option('--name <name>', 'names this helmq in notices (default: helmq)');
}

function listenAddress(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (host === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError('It must be a host and a port, such as 127.0.0.1:9090, or :9090 for every address.');
  }
  return { host, port: Number(port) };
}

/** Takes `HELMQ_NOTIFY` out of the environment, where a credential plugin or a watches file could read it. */
export async function receiversOf({ notify = [], eventsAddr, name = 'helmq' }: AlertOptions): Promise<Receiver[]> {
  const { addressesIn, eventsReceiver, noticeReceivers } = await import('../alerts/receivers.ts');
  if (!deploymentName.safeParse(name).success) throw new Error('--name: must be a name of letters, digits, - and _');
  const addresses = [...notify, ...addressesIn(process.env.HELMQ_NOTIFY ?? '')];
  delete process.env.HELMQ_NOTIFY;
  const receivers = [
    ...noticeReceivers(addresses, name),
    ...(eventsAddr === undefined ? [] : [eventsReceiver(eventsAddr)]),
  ];
  for (const { takes, name, fault } of receivers) {
    if (fault)
      throw new Error(`${takes === 'event' ? '--events-addr' : `${name} of --notify and HELMQ_NOTIFY`}: ${fault}`);
  }
  return receivers;
}
