from vllm.platforms.cpu import CpuPlatform


class Interpreted(CpuPlatform):
    @classmethod
    def check_and_update_config(cls, config):
        wanted = config.scheduler_config.async_scheduling
        super().check_and_update_config(config)
        config.scheduler_config.async_scheduling = wanted
