/** Runs the built command line and compiled snippets one after another, since a process for each takes twice as long. */

let printed = "";
for (const stream of [process.stdout, process.stderr])
  stream.write = (text) => {
    printed += text;
    return true;
  };

let turn = 0;
process.on("message", async ({ folder, url, words }) => {
  [printed, process.exitCode] = ["", 0];
  process.chdir(folder);
  process.argv.splice(2, Infinity, ...words);
  // A module runs only once for each address.
  await import(`${url}?${turn++}`).catch((error) => {
    printed += error.stack;
    process.exitCode = 1;
  });
  process.send({ status: process.exitCode, printed });
});
