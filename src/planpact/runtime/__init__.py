"""The asyncio driver: it carries out what the scheduler decides."""
