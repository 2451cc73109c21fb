"""relay.py PORT MILLISECONDS: forwards a free loopback port, which it prints, with that round trip."""

import asyncio
import sys
from asyncio import StreamReader, StreamWriter


async def pump(reader: StreamReader, writer: StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(256)

    async def deliver() -> None:
        while True:
            due, data = await in_flight.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                return writer.close()
            if not writer.is_closing():
                writer.write(data)

    delivery = asyncio.create_task(deliver())
    data = b"start"
    while data:
        try:
            data = await reader.read(1 << 18)
        except OSError:
            data = b""
        await in_flight.put((loop.time() + delay, data))
    await delivery


async def serve(port: int, delay: float) -> None:
    async def join(near_reader: StreamReader, near_writer: StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(near_reader, far_writer, delay), pump(far_reader, near_writer, delay))

    server = await asyncio.start_server(join, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]) / 2000))
