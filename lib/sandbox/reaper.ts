// A process of its own. Its input ends when its parent does, however that dies, and it then clears up.
import { rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';

const [directory] = process.argv.slice(2);
// Each line is the whole list of what runs, so that a pid that has been reused is never killed.
const pids = JSON.parse((await text(process.stdin)).trim().split('\n').at(-1) || '[]') as number[];
for (const pid of pids) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}
if (directory) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
