// Starts the CLI in this process, which is a suitable Node.
import { existsSync } from 'node:fs';
import { enableCompileCache, registerHooks } from 'node:module';

// Compiling its modules is much of what a short command costs.
enableCompileCache();

// client-node's kubeconfig reader loads the whole generated API for two exports of it, which slows a login by plugin.
const slimApi = registerHooks({
  resolve(specifier, context, next) {
    const isApi = specifier === './gen/index.js' && context.parentURL?.endsWith('/client-node/dist/config.js');
    if (!isApi) return next(specifier, context);
    slimApi.deregister();
    return next(new URL('slim-api.js', import.meta.url).href, context);
  },
});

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
