from .models import load as load
from .models import load_settings as load_settings
from .models import save as save
from .tables import read_table as read_table
from .tables import write_table as write_table
