import { execFile } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

async function git(folder: string, args: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const { stdout } = await promisify(execFile)('git', ['-C', folder, ...args], { env: { ...process.env, ...env } });
  return stdout.trim();
}

/** Undefined outside a repository, and without Git. */
export function topLevelOf(folder: string): Promise<string | undefined> {
  return git(folder, ['rev-parse', '--show-toplevel']).catch(() => undefined);
}

export async function remotesOf(folder: string): Promise<string[]> {
  const listed = await git(folder, ['config', '--get-regexp', String.raw`^remote\..*\.url$`]).catch(() => '');
  return listed.split('\n').flatMap((line) => line.split(' ')[1] ?? []);
}

/** Writes a commit's files into a scratch folder, and resolves with where. The repository and its index stay as they are. */
export async function checkOut(repository: string, ref: string, scratch: string): Promise<string> {
  const tree = await git(repository, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{tree}`]).catch(
    () => {
      throw new Error(
        `--base: ${ref} is no folder, and no Git ref of ${repository}. A shallow clone may have to fetch it first`,
      );
    },
  );
  const [files, env] = [join(scratch, 'files'), { GIT_INDEX_FILE: join(scratch, 'index') }];
  await mkdir(files);
  await git(repository, ['read-tree', '--no-sparse-checkout', tree], env);
  await git(repository, ['checkout-index', '--all', `--prefix=${files}/`], env);
  return files;
}

/** The same for every way of writing one repository's address: `example.com/team/fleet`. */
export function repositoryId(url: string): string {
  const address = url.replace(/^\w+:\/\//, '').replace(/^[^/]*@/, '');
  return address
    .replace(/:(\d+\/)?/, '/')
    .replace(/(\.git)?\/*$/, '')
    .toLowerCase();
}
