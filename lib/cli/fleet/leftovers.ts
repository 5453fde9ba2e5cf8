import type { ChildProcess } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';

const graceMs = 200;

/** Returns a function for the end of a command, after which nothing that waits for a cluster keeps the process alive. */
export function trackLeftovers(): () => void {
  const children: ChildProcess[] = [];
  // client-node starts the credential plugins, and has no way to stop one.
  const remember = (message: unknown): void => void children.push((message as { process: ChildProcess }).process);
  subscribe('child_process', remember);
  return () => {
    unsubscribe('child_process', remember);
    for (const child of children) if (child.pid) child.kill();
    // A plugin's own child may hold its pipes, and a SOCKS handshake or an OIDC login cannot be cancelled.
    setTimeout(exitOnceWritten, graceMs).unref();
  };
}

function exitOnceWritten(): void {
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
