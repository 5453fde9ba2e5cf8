import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ranOutOfMemory } from '../../lib/helm/memory.ts';
import { runLimited } from '../../lib/helm/process.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';

function renderStringOf(mib: number) {
  const cwd = writeFiles(scratchFolder(), {
    'Chart.yaml': chartYaml(),
    'templates/size.yaml': `size: {{ repeat ${mib << 20} "x" | len }}`,
  });
  const settings = parseSettings({ renderMemoryMib: 256 });
  return runLimited('helm', ['template', '.'], { cwd, settings, signal: new AbortController().signal });
}

test('a render within the memory limit is left alone', async () => {
  assert.match(await renderStringOf(32), /^size: 33554432$/m);
});

test('one allocation far past the memory limit ends the render, with that cause', async () => {
  // Whether the kernel refuses it depends on where Go's heap lies, which differs from run to run.
  for (let run = 0; run < 10; run++) await assert.rejects(renderStringOf(950), /passed the memory limit of 256 MiB/);
});

test("a crash of Go's collector counts as memory, and a program's own panic or error does not", () => {
  const crash = 'SIGSEGV: segmentation violation\nPC=0x4374bd m=4 sigcode=1 addr=0x0\n';
  const panic = 'panic: runtime error: nil pointer dereference\n[signal SIGSEGV: segmentation violation code=0x1]\n';
  assert.deepEqual(
    [ranOutOfMemory(2, crash), ranOutOfMemory(2, panic), ranOutOfMemory(1, `Error: execution error at (a):\n${crash}`)],
    [true, false, false],
  );
});
