"""Drives the installed kernel through jupyter_client, and prints what it sees."""

import sys

from jupyter_client.manager import KernelManager
from jupyter_client.session import Session

manager = KernelManager(kernel_name="skein-echo", transport=sys.argv[1])
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=30)
    print(client.kernel_info(reply=True, timeout=30)["content"]["implementation"])

    def execute(code):
        seen = []
        reply = client.execute_interactive(code, output_hook=seen.append, timeout=30)["content"]
        text = "".join(m["content"]["text"] for m in seen if m["msg_type"] == "stream")
        print(reply["status"], reply["execution_count"], ascii(text))

    execute("hello")

    # One connection keeps its order, so the forgery is handled before the next cell.
    Session(key=b"wrong").send(client.shell_channel.socket, "execute_request", {"code": "forged"})
    manager.interrupt_kernel()
    execute("caf\u00e9\n")

    heartbeat = manager.connect_hb()
    heartbeat.rcvtimeo = 30_000
    heartbeat.send(b"ping")
    print(heartbeat.recv().decode())
    heartbeat.close()

    print(client.shutdown(reply=True, timeout=30)["msg_type"])
    print("exit", manager.provisioner.process.wait(30))
    client.stop_channels()
finally:
    manager.shutdown_kernel(now=True)
