// Starts the CLI in this process, which is a suitable Node.
import { existsSync } from 'node:fs';
import { enableCompileCache } from 'node:module';

// Compiling its modules is much of what a short command costs.
enableCompileCache();

if (process.env.HELMQ_CHILD) {
  delete process.env.HELMQ_CHILD;
  // The launcher cannot pass SIGKILL on, but its channel closes.
  const die = () => process.kill(process.pid, 'SIGKILL');
  if (!process.connected) die();
  process.once('disconnect', die).channel?.unref();
}

// Node strips no types under node_modules, so the package holds compiled code in place of the source.
const source = new URL('../lib/cli/main.ts', import.meta.url);
await import(existsSync(source) ? source.href : new URL('../dist/lib/cli/main.js', import.meta.url).href);
