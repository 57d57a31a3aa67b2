from playsmith.academy.api import Academy as Academy
