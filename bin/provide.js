import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, realpathSync, rmSync, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { cachedPrefix, installOnce } from './cache.js';
import { messageOf, run, say, SetupError } from './process.js';
import { isSuitable, tools } from './tools.js';

/** @import { Tool, ToolName } from './tools.js' */

/**
 * Finds or installs the tools, and resolves to the environment variables that lead to them.
 * @param {ToolName[]} names
 * @returns {Promise<Record<string, string>>}
 */
export async function provideTools(names) {
  const present = await Promise.all(names.map((name) => isPresent(tools[name])));
  /** @type {Record<string, string>} */
  const variables = {};
  for (const name of names.filter((_, index) => !present[index])) {
    const { version, variable, programs } = tools[name];
    const prefix = cachedPrefix(`${name}-${version}`);
    if (!programs.every((program) => existsSync(join(prefix, 'bin', program)))) await install(name, prefix);
    if (variable) variables[variable] = join(prefix, 'bin', ...programs);
    else variables.PATH = [join(prefix, 'bin'), variables.PATH ?? process.env.PATH].filter(Boolean).join(delimiter);
  }
  return variables;
}

/** @param {string} program */
export function findOnPath(program) {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => resolve(folder, program)).find(isExecutable);
}

/** @param {string} path */
function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** @param {Tool} tool */
async function isPresent(tool) {
  const paths = tool.variable ? [process.env[tool.variable]] : tool.programs.map(findOnPath);
  const versions = await Promise.all(paths.map((path) => (path ? versionOf(path, tool).catch(() => '') : '')));
  return versions.every((version) => isSuitable(tool, version));
}

/**
 * @param {string} path
 * @param {Tool} tool
 */
export async function versionOf(path, { versionArgs }) {
  if (realpathSync(path) === process.execPath) return process.version;
  // etcd 3.4 will not even print its version on Arm without this.
  const env = { ...process.env, ETCD_UNSUPPORTED_ARCH: process.arch };
  return (await promisify(execFile)(path, versionArgs, { env, timeout: 60_000 })).stdout;
}

/**
 * @param {ToolName} name
 * @param {string} prefix
 * @param {string} [linuxCpu] To install for Linux on `x64` or `arm64`, in place of this machine.
 */
export async function install(name, prefix, linuxCpu) {
  const tool = tools[name];
  const label = `${tool.programs.join(' and ')} ${tool.version}`;
  const useConda = process.env.HELMQ_INSTALLER !== 'download';
  const conda = useConda ? ['micromamba', 'mamba', 'conda'].find(findOnPath) : undefined;
  const programsIn = (/** @type {string} */ folder) => tool.programs.map((program) => join(folder, 'bin', program));

  /** @type {(program: string, folder: string) => Promise<boolean>} */
  async function installedWith(program, folder) {
    say(`installing ${label} in ${prefix}, with ${program}`);
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const args = ['create', '--yes', '--quiet', '--prefix', folder, ...channel, `${tool.conda}=${tool.version}`];
    const platform = linuxCpu && { CONDA_SUBDIR: linuxCpu === 'arm64' ? 'linux-aarch64' : 'linux-64' };
    const { code, signal } = await run(program, args, {
      stdio: ['ignore', 2, 2],
      env: { ...process.env, ...platform },
    });
    if (signal) throw new Error(`${program} ended with ${signal}`);
    if (code === 0) return true;
    // conda-forge lacks some packages on some platforms.
    say(`${program} ended with code ${code}`);
    rmSync(folder, { recursive: true, force: true });
    return false;
  }

  /** @param {string} folder */
  async function fill(folder) {
    if (!conda || !(await installedWith(conda, folder))) {
      say(`installing ${label} in ${prefix}, from its official download`);
      const { downloadTool } = await import('./download.js');
      await downloadTool(tool, folder, linuxCpu && 'linux', linuxCpu);
    }
    // This machine may not be able to run them.
    if (linuxCpu) return;
    for (const path of programsIn(folder)) {
      const version = await versionOf(path, tool);
      if (!isSuitable(tool, version)) throw new Error(`what was installed gives its version as "${version.trim()}"`);
    }
  }

  try {
    await installOnce(prefix, () => programsIn(prefix).every(isExecutable), fill);
  } catch (error) {
    const hint = conda ? `\nSet HELMQ_INSTALLER=download to do without ${conda}.` : '';
    throw new SetupError(`cannot install ${label}: ${messageOf(error)}${hint}`);
  }
}
